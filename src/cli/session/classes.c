// Chooses the labels, and ranks scores.
#include "session/classes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 5 };

struct ranking ranking_choose(const struct arguments *arguments)
{
    const char *path = arguments->labels;
    struct ranking ranking = {(size_t)arguments->top ?: path ? DEFAULT_TOP : 0, .is_asked = path};
    if (ranking.top && arguments->softmax_axis)
        stop(EXIT_BAD_USAGE, "--top and --labels rank the last axis, so they cannot go with --softmax-axis");
    char *text = NULL;
    if (path)
        check(ingot_labels_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &text));
    else if ((ranking.top || arguments->softmax) && ingot_labels_find(arguments->model, &text) != INGOT_OK &&
             ranking.top)
        note("the classes get no names: %s", ingot_error_message());
    json_auto_t *found = text ? json_from_api(text) : NULL;
    if (*text_at(found, "file")) {
        ranking.labels = json_incref(json_object_get(found, "labels"));
        ranking.file = format_text("%s", text_at(found, "file"));
    }
    return ranking;
}

// A list that is one line too long would otherwise misname every class.
void ranking_fit(struct ranking *ranking, const ingot_named_tensor *outputs, size_t count)
{
    size_t most = 0, labels = json_array_size(ranking->labels);
    for (size_t i = 0; i < count; i++) {
        size_t classes = class_count(&outputs[i].tensor);
        if (!ranking->top || !ranking->labels || classes == labels)
            return;
        most = classes > most ? classes : most;
    }
    if (ranking->is_asked)
        stop(EXIT_BAD_DATA, "expected %zu labels, one a line, but '%s' has %zu", most, ranking->file, labels);
    note("the classes get no names: there are %zu, but '%s' has %zu", most, ranking->file, labels);
    json_decref(ranking->labels);
    ranking->labels = NULL;
}

size_t class_count(const ingot_tensor *scores)
{
    if (!is_real_type(scores->type) || scores->rank == 0)
        return 0;
    int axis = scores->rank - 1;
    while (axis > 1 && scores->shape[axis] == 1)
        axis--;
    return (size_t)scores->shape[axis];
}

bool is_ranked(const struct ranking *ranking, const ingot_tensor *output)
{
    size_t classes = class_count(output);
    return ranking->top && classes && (!ranking->is_asked || classes == json_array_size(ranking->labels));
}

// Of indices into the scores. NaN goes first, so that it is seen, and ties go by index.
static int compare_classes(const void *left, const void *right, void *scores)
{
    size_t i = *(const size_t *)left, j = *(const size_t *)right;
    double a = ((const double *)scores)[i], b = ((const double *)scores)[j];
    if (!isnan(a) != !isnan(b))
        return isnan(a) ? -1 : 1;
    return islessgreater(a, b) ? (a < b) - (a > b) : (i > j) - (i < j);
}

json_t *best_classes(const struct ranking *ranking, const ingot_tensor *scores, size_t classes)
{
    const json_t *labels = json_array_size(ranking->labels) == classes ? ranking->labels : NULL;
    AUTO_FREE double *numbers = allocate(classes, sizeof *numbers);
    AUTO_FREE size_t *order = allocate(classes, sizeof *order);
    json_t *rows = required(json_array());
    for (size_t start = 0; start < tensor_count(scores); start += classes) {
        check(ingot_convert(scores->type, element_at(scores, start), INGOT_FLOAT64, numbers, classes));
        for (size_t i = 0; i < classes; i++)
            order[i] = i;
        qsort_r(order, classes, sizeof *order, compare_classes, numbers);
        json_t *row = required(json_array());
        for (size_t place = 0; place < ranking->top && place < classes; place++)
            json_array_append_new(row, json_pack("{sI so sO*}", "class", (json_int_t)order[place], "score",
                                                 element_to_json(scores, start + order[place]), "label",
                                                 json_array_get(labels, order[place])));
        json_array_append_new(rows, row);
    }
    return rows;
}
