// The distinct rows of a matrix, found by sorting.
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/ranking.h"
#include "kernels/builtin/rows.h"

struct table {
    int64_t rows, width;
    const char *const *strings; // or NULL
    uint64_t *keys;             // of numbers
};

// Once the run is cancelled, all rows are equal.
static int compare_rows(struct table *table, int64_t first, int64_t second)
{
    for (int64_t i = 0; i < table->width && !(table->strings && is_cancelled(STRING_WORK)); i++) {
        int64_t a = first * table->width + i;
        int64_t b = second * table->width + i;
        int order = table->strings ? strcmp(table->strings[a], table->strings[b])
                                   : (table->keys[a] > table->keys[b]) - (table->keys[a] < table->keys[b]);
        if (order)
            return order;
    }
    return 0;
}

static void merge_sort(struct table *table, struct ranked *items, struct ranked *spare, int64_t count)
{
    if (count < 2 || (count * table->width > MUCH_WORK && is_cancelled(MUCH_WORK)))
        return;
    int64_t half = count / 2;
    merge_sort(table, items, spare, half);
    merge_sort(table, items + half, spare, count - half);
    memcpy(spare, items, (size_t)half * sizeof *items);
    for (int64_t left = 0, right = half, to = 0; left < half; to++) {
        bool right_first =
            right < count && compare_rows(table, items[right].position, spare[left].position) < 0;
        items[to] = right_first ? items[right++] : spare[left++];
    }
}

// Sorts the rows, and makes each one's key the position of the first row that equals it.
static void group_rows(struct table *table, struct ranked *items, struct ranked *spare)
{
    bool by_keys = !table->strings && table->width == 1;
    for (int64_t i = 0; i < table->rows; i++)
        items[i] = (struct ranked){by_keys ? table->keys[i] : 0, i};
    if (by_keys)
        sort_ranked(items, spare, table->rows);
    else
        merge_sort(table, items, spare, table->rows);
    for (int64_t i = 0, first = 0; i < table->rows; i++) {
        if (i == 0 || compare_rows(table, first, items[i].position) != 0)
            first = items[i].position;
        items[i].key = (uint64_t)first;
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *x = &call->inputs[0];
    size_t bytes =
        2 * (size_t)x->shape[0] * sizeof(struct ranked) + (size_t)element_count(x) * sizeof(uint64_t);
    struct ranked *items = builtin_scratch(call, bytes, error);
    if (!items)
        return false;
    struct ranked *spare = items + x->shape[0];
    struct table table = {
        .rows = x->shape[0], .width = x->shape[1], .keys = (uint64_t *)(spare + x->shape[0])};
    if (x->type == INGOT_STRING)
        table.strings = x->data;
    else
        number_keys(x, 0, element_count(x), table.keys);
    group_rows(&table, items, spare);
    if (!*(const bool *)call->parameters)
        sort_ranked(items, spare, table.rows);

    int64_t *firsts = call->outputs[0].data;
    int64_t *numbers = call->outputs[1].data;
    int64_t *counts = call->outputs[2].data;
    int64_t last = -1;
    for (int64_t i = 0; i < table.rows; i++) {
        if (i == 0 || items[i].key != items[i - 1].key) {
            firsts[++last] = items[i].position;
            counts[last] = 0;
        }
        numbers[items[i].position] = last;
        counts[last]++;
    }
    *(int64_t *)call->outputs[3].data = last + 1;
    return true;
}

const struct builtin_kernel unique_kernel = {"unique", run, FOLD_ALWAYS};
