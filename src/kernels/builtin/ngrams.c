// Counts n-grams, each found in the table by a binary search.
#include <stdlib.h>
#include <string.h>

#include "kernels/builtin/rows.h"
#include "kernels/builtin/text.h"

struct gram_key {
    const ingot_tensor *pool;
    const int64_t *tokens;
    int64_t length, step; // its tokens are `step` apart
};

static int compare_to_row(const void *wanted, const void *row)
{
    const struct gram_key *key = wanted;
    const struct gram *gram = row;
    int order = (key->length > gram->length) - (key->length < gram->length);
    for (int64_t i = 0; i < key->length && order == 0; i++) {
        const int64_t *a = key->tokens + i * key->step;
        const int64_t *b = (const int64_t *)key->pool->data + gram->start + i;
        order = key->pool->type == INGOT_STRING ? strcmp(*(const char *const *)a, *(const char *const *)b)
                                                : (*a > *b) - (*a < *b);
    }
    return order;
}

static int compare_rows(const void *first, const void *second, void *pool)
{
    const struct gram *gram = first;
    const int64_t *tokens = ((const ingot_tensor *)pool)->data;
    return compare_to_row(&(struct gram_key){pool, tokens + gram->start, gram->length, 1}, second);
}

void sort_grams(struct gram *table, int64_t count, const ingot_tensor *pool)
{
    qsort_r(table, (size_t)count, sizeof *table, compare_rows, (void *)pool);
}

static void count_in_row(const struct builtin_call *call, struct gram_key key, float *counts)
{
    const ingot_tensor *table = &call->inputs[2];
    int64_t starts = call->inputs[0].shape[1] - (key.length - 1) * key.step;
    for (int64_t i = 0; i < starts && !is_cancelled(STRING_WORK); i++, key.tokens++) {
        const struct gram *gram =
            bsearch(&key, table->data, (size_t)table->shape[0], sizeof *gram, compare_to_row);
        if (gram)
            counts[gram->column]++;
    }
}

static bool run_count_grams(const struct builtin_call *call, struct error *error)
{
    (void)error;
    int64_t width = call->inputs[0].shape[1];
    int64_t columns = call->outputs[0].shape[1];
    for (int64_t row = 0; row < call->outputs[0].shape[0]; row++) {
        float *counts =
            memset((float *)call->outputs[0].data + row * columns, 0, (size_t)columns * sizeof *counts);
        for (int64_t length = call->dims[0]; length <= min_int(call->dims[1], width); length++) {
            const int64_t *tokens = (const int64_t *)call->inputs[0].data + row * width;
            int64_t skips = length == 1 ? 0 : min_int(call->dims[2], (width - 1) / (length - 1) - 1);
            for (int64_t skip = 0; skip <= skips; skip++) {
                if (is_cancelled(MUCH_WORK))
                    return true;
                count_in_row(call, (struct gram_key){&call->inputs[1], tokens, length, skip + 1}, counts);
            }
        }
    }
    return true;
}

const struct builtin_kernel count_grams_kernel = {"count-grams", run_count_grams, FOLD_NEVER};
