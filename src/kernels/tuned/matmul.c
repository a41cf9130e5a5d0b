// Batched matrix products of any strides.
#include "kernels/spread.h"
#include "kernels/tuned/product.h"

enum {
    THIN_ROWS = 2, // up to here, packing B costs more than it saves
    THIN_COLUMNS = 256,
    THIN_WORK = 8, // a multiply-add that waits for memory, in those that do not
};

static bool continues_rows(const struct matrix *matrix, int axis, int64_t rows)
{
    return rows == 1 || matrix->batch_strides[axis] == rows * matrix->row_stride;
}

// Batches that share B and follow one another in memory are only more rows.
static void merge_batches(struct matmul *matmul)
{
    for (; matmul->batches.rank > 0; matmul->batches.rank--) {
        int axis = matmul->batches.rank - 1;
        if (matmul->batches.along[axis] == 1)
            continue;
        bool shares_b = matmul->packed || matmul->b.batch_strides[axis] == 0;
        if (!shares_b || !continues_rows(&matmul->a, axis, matmul->m) ||
            !continues_rows(&matmul->c, axis, matmul->m) ||
            (matmul->residual.data && !continues_rows(&matmul->residual, axis, matmul->m)))
            return;
        if (matmul->m == 1) {
            matmul->a.row_stride = matmul->a.batch_strides[axis];
            matmul->c.row_stride = matmul->c.batch_strides[axis];
            matmul->residual.row_stride = matmul->residual.batch_strides[axis];
        }
        matmul->m *= matmul->batches.along[axis];
    }
}

static struct operands find_operands(const void *source, int64_t batch)
{
    const struct matmul *matmul = source;
    struct batches position;
    locate_batch(&matmul->batches, batch, &position);
    return (struct operands){
        .a = batch_data(&matmul->a, &position, sizeof(float)),
        .b = matmul->packed ? matmul->packed : batch_data(&matmul->b, &position, sizeof(float)),
        .results = {.c = batch_data(&matmul->c, &position, sizeof(float)),
                    .bias = matmul->epilogue.bias,
                    .addend = batch_data(&matmul->residual, &position, sizeof(float)),
                    .c_stride = matmul->c.row_stride,
                    .addend_stride = matmul->residual.row_stride,
                    .low = matmul->epilogue.low,
                    .high = matmul->epilogue.high},
        .first_row = batch * matmul->m,
    };
}

static bool copies_rows(const struct matmul *matmul)
{
    return matmul->a.column_stride != 1;
}

static void find_rows(const void *source, const struct row_request *request)
{
    const struct matmul *matmul = source;
    int64_t down = matmul->a.row_stride, across = matmul->a.column_stride;
    const float *corner = request->a + request->row * down + request->slice.offset * across;
    if (!copies_rows(matmul)) {
        for (int64_t row = 0; row < request->rows; row++)
            request->pointers[row] = corner + row * down;
        return;
    }
    for (int64_t row = 0; row < request->rows; row++)
        request->pointers[row] = request->copies + row * COPY_STRIDE;
    // A line's worth of columns at a time, so that a transposed A is read along its lines too.
    for (int64_t begin = 0; begin < request->slice.depth; begin += LINE_FLOATS) {
        int64_t end = min_int(begin + LINE_FLOATS, request->slice.depth);
        for (int64_t row = 0; row < request->rows; row++)
            for (int64_t k = begin; k < end; k++)
                request->copies[row * COPY_STRIDE + k] = corner[row * down + k * across];
    }
}

static bool is_thin(const struct matmul *matmul)
{
    return !matmul->packed && matmul->m <= THIN_ROWS && matmul->k > 0 && !copies_rows(matmul) &&
           (matmul->b.row_stride == 1 || matmul->b.column_stride == 1);
}

struct thin_job {
    const struct kernels *kernels;
    const struct matmul *matmul;
    int64_t column_parts;
};

static void run_thin_task(void *argument, int64_t index, int thread)
{
    const struct thin_job *job = argument;
    const struct matmul *matmul = job->matmul;
    struct operands operands = find_operands(matmul, index / job->column_parts);
    int64_t column = index % job->column_parts * THIN_COLUMNS;
    struct thin_row thin = {
        .columns = min_int(THIN_COLUMNS, matmul->n - column),
        .depth = matmul->k,
        .b = operands.b + column * matmul->b.column_stride,
        .b_row_stride = matmul->b.row_stride,
        .b_column_stride = matmul->b.column_stride,
    };
    for (int64_t row = 0; row < matmul->m; row++) {
        thin.a = operands.a + row * matmul->a.row_stride;
        thin.results = results_at(operands.results, row, column);
        job->kernels->multiply_thin(&thin);
    }
    call_hook(&matmul->epilogue, thread, operands.first_row, matmul->m, column, thin.columns);
}

static void run_thin(const struct machine *machine, const struct matmul *matmul)
{
    struct thin_job job = {kernels_for(machine->target), matmul, divide_up(matmul->n, THIN_COLUMNS)};
    int64_t batches = count_batches(&matmul->batches);
    double work = (double)batches * (double)matmul->n * (double)matmul->k * THIN_WORK;
    spread(machine->pool, threads_for(machine->pool, work), batches * job.column_parts, run_thin_task, &job);
}

size_t matmul_scratch_bytes(const struct target *target, const struct matmul *matmul, int threads)
{
    return product_scratch_bytes(copies_rows(matmul) || target->allows_bfloat16, matmul->packed != NULL,
                                 threads);
}

void matmul_run(const struct machine *machine, const struct matmul *matmul)
{
    struct matmul merged = *matmul;
    merge_batches(&merged);
    if (merged.m > 0 && is_thin(&merged)) {
        run_thin(machine, &merged);
        return;
    }
    const struct tile *tile =
        &tile_table[merged.packed ? packed_tile(machine->target, merged.n) : plain_tile(machine->target)];
    struct product product = {
        .tile = tile,
        .batches = count_batches(&merged.batches),
        .m = merged.m,
        .n = merged.n,
        .segments = 1,
        .segment_depth = merged.k,
        .copies_rows = copies_rows(&merged) || tile->operands == INGOT_BFLOAT16,
        .is_packed = merged.packed != NULL,
        .b_row_stride = merged.b.row_stride,
        .b_column_stride = merged.b.column_stride,
        .epilogue = &merged.epilogue,
        .source = &merged,
        .find_operands = find_operands,
        .find_rows = find_rows,
    };
    product_run(machine, &product);
}
