// Finds the output that holds the scores, and normalises it along the axis of its classes, in float64.
#include "session/softmax.h"

#include <math.h>
#include <stdlib.h>

// `given` is 0 unless the user named the axis. Returns 0 if it cannot hold scores.
static size_t classes_in(const ingot_tensor *output, int given, int64_t items)
{
    if (!is_float_type(output->type) || given >= output->rank ||
        (output->rank == 1 && *output->shape == items))
        return 0;
    return given ? (size_t)output->shape[given] : class_count(output);
}

// A map of scores may have its classes first or last, or have just one.
static bool is_a_map(const ingot_tensor *output)
{
    int long_axes = 0;
    for (int axis = 1; axis < output->rank; axis++)
        long_axes += output->shape[axis] > 1;
    return output->rank > 3 && long_axes > 1;
}

static size_t find_scores(const struct session *session, const struct ranking *ranking, int64_t items)
{
    int given = session->arguments->softmax_axis;
    size_t count = ingot_output_count(session->model), first = count;
    for (size_t i = 0; i < count; i++) {
        size_t classes = classes_in(&session->outputs[i].tensor, given, items);
        if (classes > 1 && classes == json_array_size(ranking->labels))
            return i;
        first = classes > 1 && first == count ? i : first;
    }
    if (first == count && given)
        stop(EXIT_BAD_DATA, "no output holds float scores of several classes on axis %d", given);
    if (first == count)
        stop(EXIT_BAD_DATA, "no output holds float scores of several classes, so leave out --softmax");
    if (!given && is_a_map(&session->outputs[first].tensor))
        stop(EXIT_BAD_DATA,
             "--softmax cannot tell which axis of output '%s' holds the classes; give --softmax-axis, which "
             "is "
             "1 for [batch, classes, height, width]",
             session->outputs[first].name);
    return first;
}

// Returns whether they were probabilities already. A NaN makes them all NaN.
static bool normalise(double *scores, size_t classes, size_t stride)
{
    static const double rounding = 1e-3;
    double most = -INFINITY, least = INFINITY, before = 0, sum = 0;
    for (size_t i = 0; i < classes * stride; i += stride) {
        most = fmax(most, scores[i]);
        least = fmin(least, scores[i]);
        before += scores[i];
    }
    for (size_t i = 0; i < classes * stride; i += stride)
        sum += scores[i] = exp(scores[i] - most);
    for (size_t i = 0; i < classes * stride; i += stride)
        scores[i] /= sum;
    return least >= 0 && fabs(before - 1) < rounding;
}

size_t apply_softmax(struct session *session, const struct ranking *ranking, int64_t items)
{
    static void *probabilities;
    bool is_first_call = !probabilities, were_probabilities = true;
    int given = session->arguments->softmax_axis;
    size_t index = find_scores(session, ranking, items);
    ingot_named_tensor *output = &session->outputs[index];
    const ingot_tensor scores = output->tensor;
    size_t classes = classes_in(&scores, given, items), stride = 1;
    for (int axis = given + 1; given && axis < scores.rank; axis++)
        stride *= (size_t)scores.shape[axis];
    free(probabilities);
    output->tensor.type = scores.type == INGOT_FLOAT64 ? INGOT_FLOAT64 : INGOT_FLOAT32;
    output->tensor.data = probabilities =
        allocate(tensor_count(&scores), ingot_type_size(output->tensor.type));
    size_t length = classes * stride;
    AUTO_FREE double *block = allocate(length, sizeof *block);
    for (size_t start = 0; start < tensor_count(&scores); start += length) {
        check(ingot_convert(scores.type, element_at(&scores, start), INGOT_FLOAT64, block, length));
        for (size_t i = 0; i < stride; i++)
            were_probabilities &= normalise(block + i, classes, stride);
        check(ingot_convert(INGOT_FLOAT64, block, output->tensor.type, element_at(&output->tensor, start),
                            length));
    }
    if (is_first_call && ingot_output_count(session->model) > 1)
        note("--softmax applies to output '%s'", output->name);
    if (is_first_call && were_probabilities && tensor_count(&scores))
        note("the scores of '%s' add up to 1 already, so --softmax only flattens them", output->name);
    return index;
}
