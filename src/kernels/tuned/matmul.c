// Batched matrix products of any strides.
#include "kernels/spread.h"
#include "kernels/tuned/pack.h"
#include "kernels/tuned/product.h"

enum {
    THIN_WORK = 8,    // a multiply-add that waits for memory, in those that do not
    THIN_DEPTH = 256, // of a part, at least
    MOST_DEPTH_PARTS = 32,
    SMALL_B_FLOATS = 8192, // it stays in L1
    SMALL_TASK_WORK = 100000,
};

static bool continues_rows(const struct matrix *matrix, int axis, int64_t rows)
{
    return rows == 1 || matrix->batch_strides[axis] == rows * matrix->row_stride;
}

void matmul_merge_batches(struct matmul *matmul)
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
        .b = matmul->packed ? matmul->packed : batch_data(&matmul->b, &position, float_bytes(matmul->halves)),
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

bool matmul_is_thin(const struct matmul *matmul)
{
    if (matmul->halves && matmul->b.row_stride == 1 && matmul->k > THIN_COLUMNS)
        return false;
    return !matmul->packed && matmul->m <= THIN_ROWS && matmul->k > 0 && !copies_rows(matmul) &&
           (matmul->b.row_stride == 1 || matmul->b.column_stride == 1);
}

// A tall, narrow B has no columns for the threads to share, so they share its rows. The cut decides the order
// of a sum, and so depends on the sizes alone.
static int64_t count_depth_parts(const struct matmul *matmul)
{
    bool is_narrow = matmul_is_thin(matmul) && matmul->n <= THIN_COLUMNS && matmul->b.row_stride != 1;
    return is_narrow ? min_int(max_int(matmul->k / THIN_DEPTH, 1), MOST_DEPTH_PARTS) : 1;
}

struct thin_job {
    const struct kernels *kernels;
    const struct matmul *matmul;
    int64_t column_parts, depth_parts; // one of them is 1
    float *partial_sums;               // [batches][depth parts][m][n]
};

static void run_thin_task(void *argument, int64_t index, int thread)
{
    const struct thin_job *job = argument;
    const struct matmul *matmul = job->matmul;
    struct operands operands = find_operands(matmul, index / job->column_parts / job->depth_parts);
    int64_t column = index % job->column_parts * THIN_COLUMNS, part = index % job->depth_parts;
    int64_t k = part_start(matmul->k, job->depth_parts, part);
    struct thin_block block = {
        .rows = matmul->m,
        .columns = min_int(THIN_COLUMNS, matmul->n - column),
        .depth = part_start(matmul->k, job->depth_parts, part + 1) - k,
        .a = operands.a + k,
        .b = displaced(operands.b, (uintptr_t)(k * matmul->b.row_stride + column * matmul->b.column_stride) *
                                       float_bytes(matmul->halves)),
        .halves = matmul->halves,
        .a_stride = matmul->a.row_stride,
        .b_row_stride = matmul->b.row_stride,
        .b_column_stride = matmul->b.column_stride,
        .results = results_at(operands.results, 0, column),
    };
    if (job->depth_parts > 1)
        block.results = (struct results){.c = job->partial_sums + index * matmul->m * matmul->n,
                                         .c_stride = matmul->n,
                                         .low = -INFINITY,
                                         .high = INFINITY};
    job->kernels->multiply_thin(&block);
    if (job->depth_parts == 1)
        call_hook(&matmul->epilogue, thread, operands.first_row, matmul->m, column, block.columns);
}

// As the product of a row of ones with them.
static void add_partial_sums(void *argument, int64_t batch, int thread)
{
    const struct thin_job *job = argument;
    const struct matmul *matmul = job->matmul;
    struct operands operands = find_operands(matmul, batch);
    float ones[MOST_DEPTH_PARTS];
    for (int64_t part = 0; part < job->depth_parts; part++)
        ones[part] = 1;
    for (int64_t row = 0; row < matmul->m; row++)
        job->kernels->multiply_thin(&(struct thin_block){
            .rows = 1,
            .columns = matmul->n,
            .depth = job->depth_parts,
            .a = ones,
            .b = job->partial_sums + (batch * job->depth_parts * matmul->m + row) * matmul->n,
            .b_row_stride = matmul->m * matmul->n,
            .b_column_stride = 1,
            .results = results_at(operands.results, row, 0),
        });
    call_hook(&matmul->epilogue, thread, operands.first_row, matmul->m, 0, matmul->n);
}

static void run_thin(const struct machine *machine, const struct matmul *matmul)
{
    struct thin_job job = {kernels_for(machine->target), matmul, divide_up(matmul->n, THIN_COLUMNS),
                           count_depth_parts(matmul), machine->scratch};
    int64_t batches = count_batches(&matmul->batches);
    double step_work = (double)batches * (double)matmul->n * THIN_WORK;
    spread(machine->pool, threads_for(machine->pool, step_work * (double)matmul->k),
           batches * job.column_parts * job.depth_parts, run_thin_task, &job);
    if (job.depth_parts > 1 && matmul->n > 0)
        spread(machine->pool, threads_for(machine->pool, step_work * (double)(job.depth_parts * matmul->m)),
               batches, add_partial_sums, &job);
}

// ---- Few columns, and small matrices ----

static bool reads_rows_in_place(const struct matmul *matmul, const struct tile *tile)
{
    return tile->operands == INGOT_FLOAT32 && !copies_rows(matmul) && matmul->k > 0 && matmul->m > 0 &&
           matmul->n > 0;
}

// A packed B is a matrix as wide as its panel. A deep one is worth packing, or taking in parts.
static bool is_small(const struct target *target, const struct matmul *matmul)
{
    enum { FEW_ROWS = 64, SHALLOW = 32, MOST_COLUMNS = 256 };
    if (matmul->halves || matmul->k >= 2 * (int64_t)THIN_DEPTH ||
        (matmul->m < SMALL_ROWS / 2 && matmul->k > SHALLOW))
        return false;
    if (matmul->packed)
        return matmul->n + matmul->unused_columns <= target->lanes;
    return matmul->b.column_stride == 1 && matmul->n <= MOST_COLUMNS &&
           matmul->k * matmul->n <= SMALL_B_FLOATS &&
           (matmul->m <= FEW_ROWS || matmul->n <= 2 * (int64_t)target->lanes);
}

// A task is some rows of one product, or some whole products along the last batch axis.
struct row_job {
    const struct kernels *kernels;
    struct matmul matmul; // whose B has strides, even if it is packed
    int64_t rows, row_parts, products, product_parts, along;
};

static struct operands find_task(const struct row_job *job, int64_t index, int64_t *rows, int64_t *products)
{
    int64_t row = index % job->row_parts * job->rows, part = index / job->row_parts;
    int64_t first = part % job->product_parts * job->products;
    struct operands operands = find_operands(&job->matmul, part / job->product_parts * job->along + first);
    operands.a += row * job->matmul.a.row_stride;
    operands.results = results_at(operands.results, row, 0);
    operands.first_row += row;
    *rows = min_int(job->rows, job->matmul.m - row);
    *products = min_int(job->products, job->along - first);
    return operands;
}

static void run_small_task(void *argument, int64_t index, int thread)
{
    const struct row_job *job = argument;
    const struct matmul *matmul = &job->matmul;
    struct small_products small = {.columns = matmul->n,
                                   .depth = matmul->k,
                                   .a_stride = matmul->a.row_stride,
                                   .b_stride = matmul->b.row_stride};
    struct operands operands = find_task(job, index, &small.rows, &small.count);
    small.a = operands.a;
    small.b = operands.b;
    small.results = operands.results;
    if (small.count > 1) {
        int axis = matmul->batches.rank - 1;
        small.a_step = matmul->a.batch_strides[axis];
        small.b_step = matmul->packed ? 0 : matmul->b.batch_strides[axis];
        small.c_step = matmul->c.batch_strides[axis];
        small.addend_step = matmul->residual.batch_strides[axis];
    }
    job->kernels->multiply_small(&small);
    call_hook(&matmul->epilogue, thread, operands.first_row, small.count * small.rows, 0, matmul->n);
}

static void store_transposed_sums(const float *sums, int64_t rows, int64_t columns, struct results results)
{
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the depth is not 0
            float sum = sums[column * THIN_COLUMNS + row] + (results.bias ? results.bias[column] : 0);
            sum += results.addend ? results.addend[row * results.addend_stride + column] : 0;
            sum = sum < results.low ? results.low : sum;
            results.c[row * results.c_stride + column] = sum > results.high ? results.high : sum;
        }
    }
}

// Some rows of B, as floats, with its columns BLOCK_DEPTH apart.
static void copy_columns(const struct row_job *job, const void *b, int64_t k, int64_t depth, float *target)
{
    const struct matmul *matmul = &job->matmul;
    int64_t down = matmul->b.row_stride;
    for (int64_t column = 0; column < matmul->n; column++, target += BLOCK_DEPTH) {
        int64_t first = k * down + column * matmul->b.column_stride;
        if (matmul->halves)
            job->kernels->widen_rows(matmul->halves, target, (const uint16_t *)b + first, down, depth, 1);
        for (int64_t i = 0; !matmul->halves && i < depth; i++)
            target[i] = load_weight(b, first + i * down);
    }
}

// As the thin product of the transposes.
static void run_dots_task(void *argument, int64_t index, int thread)
{
    const struct row_job *job = argument;
    const struct matmul *matmul = &job->matmul;
    _Alignas(LINE_BYTES) float columns[DOT_COLUMNS * BLOCK_DEPTH], sums[DOT_COLUMNS * THIN_COLUMNS];
    struct thin_block block = {.rows = matmul->n,
                               .b_row_stride = 1,
                               .b_column_stride = matmul->a.row_stride,
                               .results = {sums, .c_stride = THIN_COLUMNS, .addend_stride = THIN_COLUMNS,
                                           .low = -INFINITY, .high = INFINITY}};
    int64_t products;
    bool in_place = matmul->b.row_stride == 1 && !matmul->halves;
    struct operands operands = find_task(job, index, &block.columns, &products);
    for (int64_t k = 0; k < matmul->k; k += BLOCK_DEPTH, block.results.addend = sums) {
        block.depth = min_int(BLOCK_DEPTH, matmul->k - k);
        block.a = in_place ? operands.b + k : columns;
        block.a_stride = in_place ? matmul->b.column_stride : BLOCK_DEPTH;
        block.b = operands.a + k;
        if (!in_place)
            copy_columns(job, operands.b, k, block.depth, columns);
        job->kernels->multiply_thin(&block);
    }
    store_transposed_sums(sums, block.columns, matmul->n, operands.results);
    call_hook(&matmul->epilogue, thread, operands.first_row, block.columns, 0, matmul->n);
}

static void run_by_rows(const struct machine *machine, const struct matmul *matmul, const struct tile *tile,
                        bool as_dots)
{
    const struct batches *batches = &matmul->batches;
    struct row_job job = {kernels_for(machine->target), *matmul,
                          .along = batches->rank ? batches->along[batches->rank - 1] : 1};
    if (matmul->packed)
        job.matmul.b = (struct matrix){.row_stride = tile->columns, .column_stride = 1};
    int64_t row_work = (matmul->k + SMALL_ROWS) * round_up(matmul->n, machine->target->lanes),
            count = count_batches(batches);
    if (count == 0)
        return;
    job.rows = as_dots ? THIN_COLUMNS : round_up(divide_up(SMALL_TASK_WORK, row_work), SMALL_ROWS);
    job.row_parts = divide_up(matmul->m, job.rows);
    job.products = as_dots ? 1 : max_int(job.rows / round_up(matmul->m, SMALL_ROWS), 1);
    job.product_parts = divide_up(job.along, job.products);
    spread(machine->pool, threads_for(machine->pool, (double)count * (double)matmul->m * (double)row_work),
           count / job.along * job.product_parts * job.row_parts, as_dots ? run_dots_task : run_small_task,
           &job);
}

// ---- Any product ----

size_t matmul_scratch_bytes(const struct target *target, const struct matmul *matmul, int threads)
{
    size_t bytes = product_scratch_bytes(copies_rows(matmul) || target->allows_bfloat16,
                                         matmul->packed && !matmul->halves, threads);
    int64_t parts = count_depth_parts(matmul);
    int64_t sums = parts > 1 ? count_batches(&matmul->batches) * parts * matmul->m * matmul->n : 0;
    return (size_t)max_int((int64_t)bytes, round_up(sums * (int64_t)sizeof(float), LINE_BYTES));
}

float matrix_magnitude(const struct target *target, const struct matrix *matrix, ingot_type halves,
                       int64_t rows, int64_t columns)
{
    enum { SIDE = 64 }; // of the squares in which halves are widened
    const struct kernels *kernels = kernels_for(target);
    bool by_rows = matrix->column_stride == 1;
    if (!by_rows && matrix->row_stride != 1)
        return NAN;
    int64_t lines = by_rows ? rows : columns, length = by_rows ? columns : rows;
    int64_t stride = by_rows ? matrix->row_stride : matrix->column_stride;
    if (!halves)
        return kernels->largest_magnitude(matrix->data, stride, lines, length);
    float square[SIDE * SIDE], largest = 0;
    for (int64_t line = 0; line < lines; line += SIDE) {
        for (int64_t i = 0; i < length; i += SIDE) {
            int64_t height = min_int(SIDE, lines - line), width = min_int(SIDE, length - i);
            kernels->widen_rows(halves, square, (const uint16_t *)matrix->data + line * stride + i, stride,
                                height, width);
            float magnitude = kernels->largest_magnitude(square, width, height, width);
            largest = magnitude > largest || isnan(magnitude) ? magnitude : largest;
        }
    }
    return largest;
}

void matmul_run(const struct machine *machine, const struct matmul *matmul)
{
    struct matmul merged = *matmul;
    matmul_merge_batches(&merged);
    const struct tile *tile =
        &tile_table[merged.packed ? packed_tile(machine->target, merged.n + merged.unused_columns)
                                  : plain_tile(machine->target)];
    bool is_thin = merged.m > 0 && matmul_is_thin(&merged);
    if (reads_rows_in_place(&merged, tile)) {
        bool as_dots = !is_thin && suits_dots(machine->target->lanes, merged.k + merged.unused_rows,
                                              merged.n + merged.unused_columns);
        if (as_dots || is_small(machine->target, &merged)) {
            run_by_rows(machine, &merged, tile, as_dots);
            return;
        }
    }
    if (is_thin) {
        run_thin(machine, &merged);
        return;
    }
    struct product product = {
        .tile = tile,
        .batches = count_batches(&merged.batches),
        .m = merged.m,
        .n = merged.n,
        .segments = 1,
        .segment_depth = merged.k,
        .unused_depth = merged.unused_rows,
        .copies_rows = copies_rows(&merged) || tile->operands == INGOT_BFLOAT16,
        .is_packed = merged.packed != NULL,
        .b_row_stride = merged.b.row_stride,
        .b_column_stride = merged.b.column_stride,
        .halves = merged.halves,
        .epilogue = &merged.epilogue,
        .source = &merged,
        .find_operands = find_operands,
        .find_rows = find_rows,
    };
    product_run(machine, &product);
}
