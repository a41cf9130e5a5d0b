// Multiplies each row by the matrices that it selects. The rows that select one matrix share its products.
#include <inttypes.h>
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/ranking.h"
#include "kernels/builtin/rows.h"

enum { BLOCK_ROWS = 256 };

// All but its rows and data.
static struct matmul product_of(const struct builtin_call *call)
{
    bool transposed = *(const bool *)call->parameters;
    int64_t k = call->inputs[0].shape[1];
    int64_t n = call->outputs[0].shape[2];
    return (struct matmul){.n = n,
                           .k = k,
                           .a = {.row_stride = k, .column_stride = 1},
                           .b = {.row_stride = transposed ? 1 : n, .column_stride = transposed ? k : 1},
                           .c = {.row_stride = n, .column_stride = 1},
                           .epilogue = {.low = -INFINITY, .high = INFINITY}};
}

static size_t product_bytes(const struct builtin_call *call)
{
    struct matmul product = product_of(call);
    size_t bytes = matmul_scratch_bytes(call->machine.target, &product, pool_threads(call->machine.pool));
    return (size_t)round_up((int64_t)bytes, LINE_BYTES);
}

// The product's own, the selections twice, and a block of rows and of results.
static size_t scratch_bytes(const struct builtin_call *call)
{
    struct matmul product = product_of(call);
    int64_t selections = count_of(&call->inputs[2]);
    return product_bytes(call) + 2 * (size_t)selections * sizeof(struct ranked) +
           (size_t)(min_int(selections, BLOCK_ROWS) * (product.k + product.n)) * sizeof(float);
}

static void multiply_block(const struct builtin_call *call, const struct ranked *selections, int64_t count,
                           float *rows)
{
    struct matmul product = product_of(call);
    int64_t k = product.k;
    int64_t n = product.n;
    product.m = count;
    product.a.data = rows;
    product.b.data = k ? (float *)call->inputs[1].data + (int64_t)selections->key * k * n : rows;
    product.c.data = rows + count * k;
    for (int64_t i = 0; i < count && k > 0; i++) {
        int64_t row = selections[i].position / call->inputs[2].shape[1];
        memcpy(rows + i * k, (float *)call->inputs[0].data + row * k, (size_t)k * sizeof(float));
    }
    matmul_run(&call->machine, &product);
    for (int64_t i = 0; i < count; i++)
        memcpy((float *)call->outputs[0].data + selections[i].position * n, product.c.data + i * n,
               (size_t)n * sizeof(float));
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const int64_t *groups = call->inputs[2].data;
    int64_t group_count = call->inputs[1].shape[0];
    int64_t count = count_of(&call->inputs[2]);
    struct ranked *selections = (struct ranked *)((char *)call->machine.scratch + product_bytes(call));
    for (int64_t i = 0; i < count; i++) {
        if (groups[i] < 0 || groups[i] >= group_count)
            return fail(error, INGOT_BAD_INPUT, "index %" PRId64 " is out of range for %" PRId64 " groups",
                        groups[i], group_count);
        selections[i] = (struct ranked){(uint64_t)groups[i], i};
    }
    sort_ranked(selections, selections + count, count);
    for (int64_t start = 0, end = 0; start < count && call->outputs[0].shape[2] > 0; start = end) {
        if (is_cancelled(call))
            break;
        while (end < min_int(count, start + BLOCK_ROWS) && selections[end].key == selections[start].key)
            end++;
        multiply_block(call, selections + start, end - start, (float *)(selections + 2 * count));
    }
    return true;
}

const struct builtin_kernel grouped_product_kernel = {
    .name = "grouped_product", .scratch_bytes = scratch_bytes, .run = run};
