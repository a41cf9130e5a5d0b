// Finds elements in a table of keys, by a binary search.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/builtin/ml.h"
#include "kernels/builtin/rows.h"

static uint64_t order_at(const ingot_tensor *x, int64_t index)
{
    if (x->type == INGOT_INT64)
        return ((const uint64_t *)x->data)[index] ^ (uint64_t)1 << 63;
    return isnan(real_at(x, index)) ? 0 : order_of(real_at(x, index));
}

static int compare(const ingot_tensor *x, int64_t i, const ingot_tensor *y, int64_t j)
{
    if (x->type == INGOT_STRING)
        return strcmp(((const char *const *)x->data)[i], ((const char *const *)y->data)[j]);
    return (order_at(x, i) > order_at(y, j)) - (order_at(x, i) < order_at(y, j));
}

static int compare_positions(const void *first, const void *second, void *keys)
{
    int64_t i = *(const int64_t *)first, j = *(const int64_t *)second;
    return compare(keys, i, keys, j) ?: (i > j) - (i < j);
}

int64_t sort_keys(const ingot_tensor *keys, bool last_counts, int64_t *positions)
{
    int64_t count = element_count(keys), distinct = 0;
    for (int64_t i = 0; i < count; i++)
        positions[i] = i;
    qsort_r(positions, (size_t)count, sizeof *positions, compare_positions, (void *)keys);
    for (int64_t i = 0; i < count; i++) {
        if (distinct == 0 || compare(keys, positions[distinct - 1], keys, positions[i]) != 0)
            positions[distinct++] = positions[i];
        else if (last_counts)
            positions[distinct - 1] = positions[i];
    }
    return distinct;
}

static int64_t position_of(const struct builtin_call *call, int64_t index)
{
    const ingot_tensor *keys = &call->inputs[1];
    const int64_t *positions = call->inputs[2].data;
    for (int64_t low = 0, high = call->inputs[2].shape[0]; low < high;) {
        int64_t middle = (low + high) / 2;
        int order = compare(&call->inputs[0], index, keys, positions[middle]);
        if (order == 0)
            return positions[middle];
        low = order > 0 ? middle + 1 : low;
        high = order < 0 ? middle : high;
    }
    return keys->shape[0];
}

static bool run(const struct builtin_call *call, struct error *error)
{
    int64_t *found = call->outputs[0].data;
    for (int64_t i = 0, count = element_count(call->inputs); i < count && !is_cancelled(STRING_WORK); i++) {
        found[i] = position_of(call, i);
        if (call->dims[0] && found[i] == call->inputs[1].shape[0])
            return fail(error, INGOT_BAD_INPUT, "element %" PRId64 " is none of the known categories", i);
    }
    return true;
}

const struct builtin_kernel look_up_kernel = {"look-up", run, FOLD_ALWAYS};
