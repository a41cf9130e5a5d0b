// Cuts a product into tasks, and a task into blocks that fit the caches.
//
// Only the slices of the depth decide the order of a sum, and they depend on nothing but the depth. So rows
// and columns are free to be cut to suit the threads.
#include "kernels/tuned/product.h"

#include "kernels/spread.h"
#include "kernels/tuned/pack.h"

enum {
    MAX_ROWS = 256,
    MIN_SHARED_ROWS = 48, // with fewer in a task, fetching B again showed
    MAX_SEGMENTS = 16,
    MIN_COLUMNS = 64,
    MAX_COLUMNS = 256,
    B_BLOCK_FLOATS = BLOCK_DEPTH * MIN_COLUMNS,
    TASKS_PER_THREAD = 4, // lets a fast thread relieve a slow one
    STREAMED_ROWS = 8,    // fetching a weight takes as long as using it for this many rows
    POINTER_BYTES = sizeof(float *) * MAX_ROWS * MAX_SEGMENTS,
    COPY_BYTES = sizeof(float) * MAX_ROWS * COPY_STRIDE,
    B_BLOCK_BYTES = sizeof(float) * B_BLOCK_FLOATS,
};

struct plan {
    const struct machine *machine;
    const struct product *product;
    const struct kernels *kernels;
    int64_t slices, slice_segments, slice_depth, pieces; // pieces of one segment
    int64_t panels, block_columns;
    int64_t row_parts, column_parts;
};

struct task {
    struct operands operands;
    struct row_request request;
    int64_t column_begin, column_end, block_columns;
    const float *gate;
    float *b_block;
    int thread;
};

size_t product_scratch_bytes(bool copies_rows, bool reads_b_in_place, int threads)
{
    return (size_t)threads *
           (POINTER_BYTES + (copies_rows ? COPY_BYTES : 0) + (reads_b_in_place ? 0 : B_BLOCK_BYTES));
}

static void plan_slices(struct plan *plan)
{
    const struct product *product = plan->product;
    int64_t depth = max_int(product->segment_depth, 1);
    plan->pieces = divide_up(depth, BLOCK_DEPTH);
    plan->slice_depth = plan->pieces > 1 ? round_up(divide_up(depth, plan->pieces), LINE_FLOATS) : depth;
    int64_t most =
        plan->pieces > 1 || product->skips_zeros ? 1 : min_int(BLOCK_DEPTH / plan->slice_depth, MAX_SEGMENTS);
    int64_t groups = divide_up(product->segments, most);
    plan->slice_segments = divide_up(product->segments, groups);
    plan->slices = groups * plan->pieces;
}

static struct slice slice_at(const struct plan *plan, int64_t index)
{
    struct slice slice = {.segment = index / plan->pieces * plan->slice_segments,
                          .offset = index % plan->pieces * plan->slice_depth};
    slice.segments = min_int(plan->slice_segments, plan->product->segments - slice.segment);
    slice.depth = min_int(plan->slice_depth, plan->product->segment_depth - slice.offset);
    return slice;
}

// Threads that divide the rows each read all of B, and those that divide the columns all of A. They repeat
// the smaller.
static void plan_tasks(struct plan *plan, int threads)
{
    const struct product *product = plan->product;
    const struct tile *tile = plan->product->tile;
    int64_t depth = packed_depth(tile, plan->slice_segments * plan->slice_depth);
    int64_t rows = plan->machine->target->l2_bytes / (int64_t)sizeof(float) / depth;
    rows = min_int(max_int(rows, MIN_SHARED_ROWS), MAX_ROWS);
    plan->panels = divide_up(product->n, tile->columns);
    int64_t columns = min_int(max_int(B_BLOCK_FLOATS / depth / MIN_COLUMNS, 1) * MIN_COLUMNS, MAX_COLUMNS);
    if (product->m == 1)
        columns = max_int(columns, tile->lone_row_columns);
    plan->block_columns = columns - columns % tile->columns;
    plan->row_parts = divide_up(product->m, rows);
    plan->column_parts = 1;
    int64_t wanted = divide_up((int64_t)threads * TASKS_PER_THREAD, product->batches);
    if (threads == 1 || wanted == 1)
        return;
    if (product->m > product->n || product->copies_rows) {
        int64_t most = max_int(product->m / MIN_SHARED_ROWS, 1);
        plan->row_parts = max_int(plan->row_parts, min_int(wanted, most));
    }
    if (plan->row_parts > threads)
        plan->row_parts = min_int(round_up(plan->row_parts, threads), product->m);
    if (plan->row_parts >= wanted)
        return;
    int64_t parts = min_int(divide_up(wanted, plan->row_parts), divide_up(product->n, MIN_COLUMNS));
    while (parts < plan->panels && product->batches * plan->row_parts * parts % threads != 0)
        parts++;
    plan->column_parts = parts;
}

// The floats that so many steps of a packed column take.
static int64_t floats_for(const struct product *product, int64_t depth)
{
    return product->halves ? (depth + 1) / 2 : packed_depth(product->tile, depth);
}

static const float *packed_block(const struct plan *plan, const struct task *task, struct slice slice,
                                 int64_t column)
{
    const struct product *product = plan->product;
    const struct tile *tile = plan->product->tile;
    int64_t depth = floats_for(product, product->segment_depth + product->unused_depth);
    int64_t k = slice.segment * depth + floats_for(product, slice.offset);
    return task->operands.b + column * product->segments * depth + k * tile->columns;
}

// The block that this thread will most likely want next: a thread's tasks run on across the columns.
static const float *next_block(const struct plan *plan, const struct task *task, int64_t slice,
                               int64_t column)
{
    if (column < task->column_end)
        return packed_block(plan, task, task->request.slice, column);
    if (slice + 1 < plan->slices)
        return packed_block(plan, task, slice_at(plan, slice + 1), task->column_begin);
    return packed_block(plan, task, (struct slice){0}, column < plan->product->n ? column : 0);
}

static void gate_b(const struct plan *plan, const struct task *task, struct block *block)
{
    const struct tile *tile = plan->product->tile;
    int64_t stride = block->depth * tile->columns;
    for (int64_t panel = 0; panel < divide_up(block->columns, tile->columns); panel++)
        plan->kernels->scale_panel(task->b_block + panel * stride, block->b + panel * block->panel_stride,
                                   task->gate + task->request.slice.offset, block->depth);
    block->b = task->b_block;
    block->next_b = stride == block->panel_stride ? block->next_b : block->b;
    block->panel_stride = stride;
}

static void widen_b(const struct plan *plan, const struct task *task, struct block *block)
{
    int64_t width = plan->product->tile->columns;
    plan->kernels->widen_rows(plan->product->halves, task->b_block, block->b, 2 * block->panel_stride,
                              divide_up(block->columns, width), block->depth * width);
    block->b = task->b_block;
    block->half_stride = block->panel_stride;
    block->panel_stride = block->depth * width;
}

static void find_b(const struct plan *plan, const struct task *task, int64_t slice, int64_t column,
                   struct block *block)
{
    const struct product *product = plan->product;
    const struct tile *tile = plan->product->tile;
    if (product->is_packed) {
        block->b = packed_block(plan, task, task->request.slice, column);
        block->next_b = next_block(plan, task, slice, column + block->columns);
        block->panel_stride = product->segments *
                              floats_for(product, product->segment_depth + product->unused_depth) *
                              tile->columns;
        if (task->gate)
            gate_b(plan, task, block);
        if (product->halves && block->rows > 1)
            widen_b(plan, task, block);
        return;
    }
    int64_t down = product->b_row_stride, across = product->b_column_stride;
    const float *corner =
        displaced(task->operands.b, (uintptr_t)(task->request.slice.offset * down + column * across) *
                                        float_bytes(product->halves));
    block->b = block->next_b = task->b_block;
    block->panel_stride = block->depth * tile->columns;
    pack_panels(tile,
                &(struct unpacked){corner, block->depth, block->columns, down, across, NULL, product->halves},
                task->b_block, block->panel_stride);
}

// Each row's segments go side by side, perhaps over the copy that they came from.
static void round_rows(const struct plan *plan, const struct row_request *request, struct block *block)
{
    block->depth = packed_depth(plan->product->tile, block->depth);
    int64_t stride =
        round_up(block->segments * block->depth, LINE_FLOATS) | LINE_FLOATS; // an odd number of lines
    for (int64_t row = 0; row < block->rows; row++) {
        for (int64_t segment = 0; segment < block->segments; segment++) {
            const float **pointer = &request->pointers[segment * block->rows + row];
            float *rounded = request->copies + row * stride + segment * block->depth;
            plan->kernels->round_row(rounded, *pointer, request->slice.depth);
            *pointer = rounded;
        }
    }
}

// For a block of one segment. Its rows of zeros need only be started or finished, if that is due.
static void multiply_runs(const struct plan *plan, const struct block *block, bool starts_or_finishes)
{
    for (int64_t row = 0, end = 0; row < block->rows; row = end) {
        bool are_zeros = block->a[row] == zeros;
        while (end < block->rows && (block->a[end] == zeros) == are_zeros)
            end++;
        if (are_zeros && !starts_or_finishes)
            continue;
        struct block run = *block;
        run.rows = end - row;
        run.segments = !are_zeros;
        run.a += row;
        run.results = results_at(block->results, row, 0);
        plan->kernels->multiply[plan->product->tile->fma](&run);
    }
}

// False if the run has been stopped.
static bool run_slice(const struct plan *plan, struct task *task, int64_t slice)
{
    const struct product *product = plan->product;
    struct row_request *request = &task->request;
    request->slice = slice_at(plan, slice);
    struct block block = {.rows = request->rows, .depth = request->slice.depth, .a = request->pointers};
    if (block.depth > 0) {
        block.segments = request->slice.segments;
        product->find_rows(product->source, request);
        if (product->tile->operands == INGOT_BFLOAT16)
            round_rows(plan, request, &block);
    }
    bool is_last = slice == plan->slices - 1;
    struct results results = slice_results(task->operands.results, slice == 0, is_last);
    for (int64_t column = task->column_begin; column < task->column_end; column += block.columns) {
        if (is_cancelled(MUCH_WORK))
            return false;
        block.columns = min_int(task->block_columns, task->column_end - column);
        block.results = results_at(results, request->row, column);
        block.b = block.next_b = zeros;
        if (block.depth > 0)
            find_b(plan, task, slice, column, &block);
        if (product->halves && product->is_packed && block.rows == 1 && block.depth > 0)
            plan->kernels->multiply_halves(product->halves, product->tile->columns, &block);
        else if (product->skips_zeros && block.depth > 0)
            multiply_runs(plan, &block, slice == 0 || is_last);
        else
            plan->kernels->multiply[product->tile->fma](&block);
        if (is_last)
            call_hook(product->epilogue, task->thread, task->operands.first_row + request->row, block.rows,
                      task->operands.first_column + column, block.columns);
    }
    return true;
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const struct product *product = plan->product;
    int64_t column_part = index % plan->column_parts, row_part = index / plan->column_parts % plan->row_parts;
    int64_t width = product->tile->columns;
    char *scratch = plan->machine->scratch;
    scratch += product_scratch_bytes(product->copies_rows,
                                     product->is_packed && !product->gate && !product->halves, thread);
    int64_t batch = index / plan->column_parts / plan->row_parts;
    struct task task = {
        .operands = product->find_operands(product->source, batch),
        .gate = product->gate ? product->gate + batch * product->gate_stride : NULL,
        .column_begin = part_start(plan->panels, plan->column_parts, column_part) * width,
        .column_end =
            min_int(part_start(plan->panels, plan->column_parts, column_part + 1) * width, product->n),
        .b_block = (float *)(scratch + POINTER_BYTES + (product->copies_rows ? COPY_BYTES : 0)),
        .thread = thread,
    };
    // Evenly, because a narrow block would prefetch only a part of a wide one.
    int64_t columns = task.column_end - task.column_begin;
    task.block_columns = round_up(divide_up(columns, divide_up(columns, plan->block_columns)), width);
    task.request.a = task.operands.a;
    task.request.row = part_start(product->m, plan->row_parts, row_part);
    task.request.rows = part_start(product->m, plan->row_parts, row_part + 1) - task.request.row;
    task.request.pointers = (const float **)scratch;
    task.request.copies = (float *)(scratch + POINTER_BYTES);
    for (int64_t slice = 0; slice < plan->slices; slice++)
        if (!run_slice(plan, &task, slice))
            return;
}

void product_run(const struct machine *machine, const struct product *product)
{
    if (product->batches == 0 || product->m == 0 || product->n == 0)
        return;
    double work = (double)product->batches * (double)max_int(product->m, STREAMED_ROWS) * (double)product->n *
                  (double)(product->segments * product->segment_depth + 1);
    int threads = threads_for(machine->pool, work);
    struct plan plan = {.machine = machine, .product = product, .kernels = kernels_for(machine->target)};
    plan_slices(&plan);
    plan_tasks(&plan, threads);
    spread(machine->pool, threads, product->batches * plan.row_parts * plan.column_parts, run_task, &plan);
}
