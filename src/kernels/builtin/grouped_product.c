// Multiplies each row by the matrices that it selects. The rows that select one matrix share its products.
#include <inttypes.h>
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/ranking.h"
#include "kernels/builtin/rows.h"

enum { BLOCK_ROWS = 256 };

// `product.a` is room for a block of rows, and then for their results.
static void multiply_block(const struct builtin_call *call, const struct machine *machine,
                           struct matmul product, const struct ranked *selections)
{
    int64_t k = product.k;
    int64_t n = product.n;
    float *rows = product.a.data;
    product.b.data = k ? (float *)call->inputs[1].data + (int64_t)selections->key * k * n : rows;
    product.c.data = rows + product.m * k;
    for (int64_t i = 0; i < product.m && k > 0; i++) {
        int64_t row = selections[i].position / call->inputs[2].shape[1];
        memcpy(rows + i * k, (float *)call->inputs[0].data + row * k, (size_t)k * sizeof(float));
    }
    matmul_run(machine, &product);
    for (int64_t i = 0; i < product.m; i++)
        memcpy((float *)call->outputs[0].data + selections[i].position * n, (float *)product.c.data + i * n,
               (size_t)n * sizeof(float));
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const int64_t *groups = call->inputs[2].data;
    int64_t group_count = call->inputs[1].shape[0];
    int64_t count = element_count(&call->inputs[2]);
    bool transposed = *(const bool *)call->parameters;
    int64_t k = call->inputs[0].shape[1];
    int64_t n = call->outputs[0].shape[2];
    struct matmul product = {.n = n,
                             .k = k,
                             .a = {.row_stride = k, .column_stride = 1},
                             .b = {.row_stride = transposed ? 1 : n, .column_stride = transposed ? k : 1},
                             .c = {.row_stride = n, .column_stride = 1},
                             .epilogue = {.low = -INFINITY, .high = INFINITY}};
    // The scratch holds the product's own, the selections twice, and a block of rows and of results.
    int64_t own =
        round_up((int64_t)matmul_scratch_bytes(call->target, &product, pool_threads(call->pool)), LINE_BYTES);
    size_t bytes = (size_t)own + 2 * (size_t)count * sizeof(struct ranked) +
                   (size_t)(min_int(count, BLOCK_ROWS) * (k + n)) * sizeof(float);
    struct machine machine = {call->target, call->pool, builtin_scratch(call, bytes, error)};
    if (!machine.scratch)
        return false;
    struct ranked *selections = (struct ranked *)((char *)machine.scratch + own);
    product.a.data = (float *)(selections + 2 * count);

    for (int64_t i = 0; i < count; i++) {
        if (groups[i] < 0 || groups[i] >= group_count)
            return fail(error, INGOT_BAD_INPUT, "index %" PRId64 " is out of range for %" PRId64 " groups",
                        groups[i], group_count);
        selections[i] = (struct ranked){(uint64_t)groups[i], i};
    }
    sort_ranked(selections, selections + count, count);
    for (int64_t start = 0, end = 0; start < count && n > 0 && !is_cancelled(MUCH_WORK); start = end) {
        while (end < min_int(count, start + BLOCK_ROWS) && selections[end].key == selections[start].key)
            end++;
        product.m = end - start;
        multiply_block(call, &machine, product, selections + start);
    }
    return true;
}

const struct builtin_kernel grouped_product_kernel = {"grouped_product", run, FOLD_IF_SMALL};
