// The k best elements of each row, in time linear in the row.
//
// Candidates collect in a buffer. When it fills, the best k stay, and the worst of those is a cutoff.
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/ranking.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

enum { BLOCK = 16, LEAST_SLACK = 8 };

static int64_t buffer_size(const struct builtin_call *call)
{
    return min_int(2 * size_from_end(&call->outputs[0], 1) + LEAST_SLACK, size_from_end(&call->inputs[0], 1));
}

// Skips the whole blocks of float32 in which nothing beats `cutoff`.
static int64_t skip_worse(const float *row, int64_t start, int64_t length, float cutoff, bool largest)
{
    vector_f32 sign = splat_f32(largest ? 1.0F : -1.0F);
    vector_f32 limit = sign * cutoff;
    for (; start + BLOCK <= length; start += BLOCK) {
        vector_i32 is_worse = splat_i32(-1);
#pragma GCC unroll 4
        for (int i = 0; i < BLOCK; i += LANES)
            is_worse &= sign * load_float32(row + start + i) <= limit;
        if (fold_add_i32(is_worse) != -LANES)
            break;
    }
    return start;
}

// Leaves the best k at the front of `best`, in order.
static void choose(const struct builtin_call *call, int64_t first, struct ranked *best)
{
    const ingot_tensor *x = &call->inputs[0];
    const float *floats = x->type == INGOT_FLOAT32 ? (const float *)x->data + first : NULL;
    bool largest = *(const bool *)call->parameters;
    int64_t length = size_from_end(x, 1);
    int64_t k = size_from_end(&call->outputs[0], 1);
    int64_t size = buffer_size(call);
    int64_t count = 0;
    bool has_cutoff = false;
    for (int64_t start = 0; start < length; start += BLOCK) {
        if (has_cutoff && floats)
            start = skip_worse(floats, start, length, floats[best[k - 1].position], largest);
        uint64_t keys[BLOCK];
        int64_t block = min_int(BLOCK, length - start);
        number_keys(x, first + start, block, keys);
        for (int64_t i = 0; i < block; i++) {
            uint64_t key = largest ? ~keys[i] : keys[i];
            if (has_cutoff && key >= best[k - 1].key)
                continue;
            if (count == size) {
                sort_ranked(best, best + size, count);
                count = k;
                has_cutoff = true;
            }
            best[count++] = (struct ranked){key, start + i};
        }
    }
    sort_ranked(best, best + size, count);
}

static void rank_row(const struct builtin_call *call, int64_t row, void *scratch)
{
    const ingot_tensor *x = &call->inputs[0];
    int64_t first = row * size_from_end(x, 1);
    int64_t k = size_from_end(&call->outputs[0], 1);
    int64_t bytes = (int64_t)type_size(x->type);
    struct ranked *best = scratch;
    choose(call, first, best);
    char *values = (char *)call->outputs[0].data + row * k * bytes;
    int64_t *positions = (int64_t *)call->outputs[1].data + row * k;
    for (int64_t i = 0; i < k; i++) {
        memcpy(values + i * bytes, (char *)x->data + (first + best[i].position) * bytes, (size_t)bytes);
        positions[i] = best[i].position;
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *values = &call->outputs[0];
    int64_t size = buffer_size(call);
    struct row_work work = {element_count(values) ? count_between(values, 0, values->rank - 1) : 0,
                            (double)(size_from_end(&call->inputs[0], 1) + 32 * size),
                            2 * size * (int64_t)sizeof(struct ranked)};
    return for_each_row(call, work, rank_row, error);
}

const struct builtin_kernel top_k_kernel = {"top_k", run, FOLD_ALWAYS};
