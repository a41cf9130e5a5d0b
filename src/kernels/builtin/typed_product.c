// Matrix products of float64, int32 and int64. Each sum is taken in order of depth, however the work is cut.
#include "kernels/builtin/typed_product.h"

#include <string.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"

enum {
    TASK_ROWS = 256,
    TASK_BYTES = 8 * TYPED_PANEL_BYTES, // of a row
    PACKED_DEPTH = 256,
    FEW_ROWS = 6,        // for which B is read where it lies,
    STREAMED_DEPTH = 16, // so many of its rows at a time
};

struct cut {
    int64_t m, k, size, width; // the last two in bytes
    int64_t row_parts, column_parts;
};

static struct cut cut_of(const struct builtin_call *call)
{
    const ingot_tensor *c = &call->outputs[0];
    struct cut cut = {size_from_end(c, 2), size_from_end(&call->inputs[0], 1),
                      .size = (int64_t)type_size(c->type)};
    cut.width = size_from_end(c, 1) * cut.size;
    cut.row_parts = divide_up(cut.m, TASK_ROWS);
    cut.column_parts = divide_up(cut.width, TASK_BYTES);
    return cut;
}

// The operand's matrix that meets one of the result's.
static const char *matrix_for(const ingot_tensor *x, const ingot_tensor *result, int64_t batch)
{
    int64_t offset = 0, stride = size_from_end(x, 1) * size_from_end(x, 2);
    for (int place = 3; place <= x->rank; place++) {
        offset += size_from_end(x, place) == 1 ? 0 : batch % size_from_end(result, place) * stride;
        batch /= size_from_end(result, place);
        stride *= size_from_end(x, place);
    }
    return (const char *)x->data + offset * (int64_t)type_size(x->type);
}

static void pack_panel(struct typed_block *block, char *panel)
{
    for (int64_t k = 0; k < block->depth; k++) {
        char *row = panel + k * TYPED_PANEL_BYTES;
        if (block->width == TYPED_PANEL_BYTES) { // a known size is copied without a call
            memcpy(row, block->b + k * block->b_stride, TYPED_PANEL_BYTES);
            continue;
        }
        memset(row + block->width / LINE_BYTES * LINE_BYTES, 0, LINE_BYTES);
        memcpy(row, block->b + k * block->b_stride, (size_t)block->width);
    }
    block->b = panel;
    block->b_stride = TYPED_PANEL_BYTES;
}

static void run_task(const struct builtin_call *call, int64_t index, void *scratch)
{
    const ingot_tensor *result = &call->outputs[0];
    const struct cut cut = cut_of(call);
    int64_t first = index % cut.column_parts * TASK_BYTES, end = min_int(first + TASK_BYTES, cut.width);
    int64_t row = index / cut.column_parts % cut.row_parts * TASK_ROWS,
            batch = index / cut.column_parts / cut.row_parts;
    const char *a = matrix_for(&call->inputs[0], result, batch),
               *b = matrix_for(&call->inputs[1], result, batch);
    int64_t rows = min_int(TASK_ROWS, cut.m - row), depth = rows > FEW_ROWS ? PACKED_DEPTH : STREAMED_DEPTH;
    for (int64_t k = 0; k < cut.k && !is_cancelled(rows * depth * (end - first) / LINE_BYTES); k += depth) {
        for (int64_t column = first; column < end; column += TYPED_PANEL_BYTES) {
            struct typed_block block = {.type = result->type,
                                        .rows = rows,
                                        .width = min_int(TYPED_PANEL_BYTES, end - column),
                                        .depth = min_int(depth, cut.k - k),
                                        .a = a + (row * cut.k + k) * cut.size,
                                        .b = b + k * cut.width + column,
                                        .c =
                                            (char *)result->data + (batch * cut.m + row) * cut.width + column,
                                        .a_stride = cut.k * cut.size,
                                        .b_stride = cut.width,
                                        .c_stride = cut.width,
                                        .continues = k > 0};
            if (rows > FEW_ROWS || block.width % LINE_BYTES != 0)
                pack_panel(&block, scratch);
            BUILD_FOR(multiply_typed, call->target->isa)(&block);
        }
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *result = &call->outputs[0];
    if (element_count(result) == 0)
        return true;
    const struct cut cut = cut_of(call);
    if (cut.k == 0)
        memset(result->data, 0, (size_t)(element_count(result) * cut.size));
    int64_t tasks = count_between(result, 0, result->rank - 2) * cut.row_parts * cut.column_parts;
    double steps = (double)element_count(result) * (double)cut.k / 4 / (double)tasks;
    return for_each_row(call, (struct row_work){tasks, steps, (int64_t)PACKED_DEPTH * TYPED_PANEL_BYTES},
                        run_task, error);
}

const struct builtin_kernel typed_product_kernel = {"typed_product", run, FOLD_IF_SMALL};
