// Finds the output that holds the scores, and normalises each row of it in float64.
#include "session/softmax.h"

#include <math.h>
#include <stdlib.h>

static ingot_named_tensor *find_scores(const struct ranking *ranking, ingot_named_tensor *outputs,
                                       size_t count, bool of_several)
{
    ingot_named_tensor *first = NULL;
    for (ingot_named_tensor *output = outputs; output < outputs + count; output++) {
        size_t classes = class_count(&output->tensor);
        if (!is_float_type(output->tensor.type) || classes < 2 || (of_several && output->tensor.rank < 2))
            continue;
        if (classes == json_array_size(ranking->labels))
            return output;
        first = first ?: output;
    }
    if (!first)
        stop(EXIT_BAD_DATA, "no output holds float scores of several classes, so leave out --softmax");
    // A map of scores may have its classes first or last.
    int long_axes = 0;
    for (int axis = 1; axis < first->tensor.rank; axis++)
        long_axes += first->tensor.shape[axis] > 1;
    if (long_axes > 2)
        stop(EXIT_BAD_DATA,
             "--softmax cannot tell which axis of output '%s' holds the classes; if it is the last, "
             "give --labels",
             first->name);
    return first;
}

// Returns whether they were probabilities already. A NaN makes its whole row NaN.
static bool normalise(double *scores, size_t classes)
{
    static const double rounding = 1e-3;
    double most = -INFINITY, least = INFINITY, before = 0, sum = 0;
    for (size_t i = 0; i < classes; i++) {
        most = fmax(most, scores[i]);
        least = fmin(least, scores[i]);
        before += scores[i];
    }
    for (size_t i = 0; i < classes; i++)
        sum += scores[i] = exp(scores[i] - most);
    for (size_t i = 0; i < classes; i++)
        scores[i] /= sum;
    return least >= 0 && fabs(before - 1) < rounding;
}

void apply_softmax(const struct ranking *ranking, ingot_named_tensor *outputs, size_t count, bool of_several)
{
    static void *probabilities;
    bool is_first_call = !probabilities, were_probabilities = true;
    ingot_named_tensor *output = find_scores(ranking, outputs, count, of_several);
    const ingot_tensor scores = output->tensor;
    size_t classes = class_count(&scores);
    free(probabilities);
    output->tensor.type = scores.type == INGOT_FLOAT64 ? INGOT_FLOAT64 : INGOT_FLOAT32;
    output->tensor.data = probabilities =
        allocate(tensor_count(&scores), ingot_type_size(output->tensor.type));
    AUTO_FREE double *row = allocate(classes, sizeof *row);
    for (size_t start = 0; start < tensor_count(&scores); start += classes) {
        check(ingot_convert(scores.type, element_at(&scores, start), INGOT_FLOAT64, row, classes));
        were_probabilities &= normalise(row, classes);
        check(ingot_convert(INGOT_FLOAT64, row, output->tensor.type, element_at(&output->tensor, start),
                            classes));
    }
    if (is_first_call && count > 1)
        note("--softmax applies to output '%s'", output->name);
    if (is_first_call && were_probabilities && tensor_count(&scores))
        note("the scores of '%s' add up to 1 already, so --softmax only flattens them", output->name);
}
