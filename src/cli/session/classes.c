// Reads label files, and ranks scores.
#include "session/classes.h"

#include <math.h>
#include <stdlib.h>

#include "files/lines.h"

json_t *labels_read(const char *path)
{
    struct lines lines = lines_open(path);
    json_t *labels = required(json_array());
    for (const char *line; (line = lines_next(&lines, true));)
        if (json_array_append_new(labels, json_string(line)) != 0)
            lines_refuse_encoding(&lines);
    lines_close(&lines);
    size_t count = json_array_size(labels);
    while (count > 0 && json_string_length(json_array_get(labels, count - 1)) == 0)
        json_array_remove(labels, --count);
    return labels;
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

struct candidate {
    double score;
    size_t index;
};

// NaN goes first, so that it is seen, and ties go by index.
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score))
        return isnan(a->score) ? -1 : 1;
    if (islessgreater(a->score, b->score))
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

json_t *best_classes(const ingot_tensor *scores, size_t limit, const json_t *labels)
{
    size_t classes = class_count(scores);
    struct candidate *candidates = allocate(classes, sizeof *candidates);
    json_t *rows = required(json_array());
    for (size_t start = 0; classes && start < tensor_count(scores); start += classes) {
        for (size_t i = 0; i < classes; i++)
            candidates[i] = (struct candidate){element_get(scores, start + i), i};
        qsort(candidates, classes, sizeof *candidates, compare_candidates);
        json_t *row = required(json_array());
        for (size_t place = 0; place < limit && place < classes; place++) {
            size_t index = candidates[place].index;
            json_array_append_new(row, json_pack("{sI so sO*}", "class", (json_int_t)index, "score",
                                                 element_to_json(scores, start + index), "label",
                                                 json_array_get(labels, index)));
        }
        json_array_append_new(rows, row);
    }
    free(candidates);
    return rows;
}

static void print_class(const json_t *entry)
{
    const json_t *score = json_object_get(entry, "score");
    print("  %5.0f  ", number_at(entry, "class"));
    if (json_is_real(score))
        print("%9.4f", json_real_value(score));
    else
        print_element(score);
    const char *label = text_at(entry, "label");
    print_line("%s%s", *label ? "  " : "", label);
}

void print_best_classes(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (json_array_size(rows) > 1)
            print_line("  row %zu", i);
        for (size_t place = 0; place < json_array_size(row); place++)
            print_class(json_array_get(row, place));
    }
}
