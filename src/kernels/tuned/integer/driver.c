// Cuts an integer product into tasks, each a box of windows by a range of columns.
//
// Integer sums are the same in any order, so the cut is free to suit the caches and the threads. A tile takes
// the whole depth at once: bytes are small enough to stream from L2 at its pace.
#include "kernels/tuned/integer/driver.h"

#include "kernels/float_state.h"
#include "kernels/spread.h"
#include "kernels/tuned/kernels.h"

enum {
    TASKS_PER_THREAD = 4, // lets a fast thread relieve a slow one
    MIN_SHARED_ROWS = 48, // with fewer in a task, fetching the weights again showed
    STREAMED_ROWS = 8,    // fetching a weight takes as long as using it for this many rows
    FINISHING_WORK = 32,  // of a result, in multiply-adds
    SPEED = 2,            // over the float32 product, at least
};

static const struct integer_method *const methods[] = {
    [INTEGER_DIRECT] = &integer_direct,       [INTEGER_DEPTHWISE] = &integer_depthwise,
    [INTEGER_WINOGRAD] = &integer_winograd,   [INTEGER_MAX_POOL] = &integer_max_pool,
    [INTEGER_BLOCKWISE] = &integer_blockwise, [INTEGER_GROUPED] = &integer_grouped,
};

size_t integer_packed_bytes(const struct conv_shape *shape, struct weight_format format)
{
    struct packing packing = {shape, format, tile_of(format), NULL, NULL};
    return methods[format.algorithm]->packed_bytes(&packing);
}

void integer_pack(struct pool *pool, const struct conv_shape *shape, struct weight_format format,
                  const struct weight_matrix *weights, void *packed)
{
    struct packing packing = {shape, format, tile_of(format), weights, packed};
    methods[format.algorithm]->pack(pool, &packing);
}

// ---- Planning ----

static bool reads_floats(const struct integer_product *product)
{
    return product->input_scale || product->format.algorithm == INTEGER_BLOCKWISE;
}

static bool is_pointwise(const struct window *window)
{
    for (int axis = DEPTH; axis <= WIDTH; axis++)
        if (window->kernel[axis] != 1 || window->stride[axis] != 1 || window->pad_before[axis] != 0 ||
            window->input[axis] != window->output[axis])
            return false;
    return true;
}

// Whether `count` rows are followed by the next at this stride. A lone row takes it as its own.
static bool continues(int64_t *row_stride, int64_t count, int64_t stride)
{
    *row_stride = count == 1 ? stride : *row_stride;
    return stride == count * *row_stride;
}

// Lines, and batches that share their weights, are only more rows if they follow one another in memory.
static void merge_rows(struct integer_product *product)
{
    struct window *window = &product->shape.window;
    enum algorithm algorithm = product->format.algorithm;
    if ((algorithm != INTEGER_DIRECT && algorithm != INTEGER_BLOCKWISE) || !is_pointwise(window))
        return;
    const int64_t strides[] = {[DEPTH] = product->plane_stride, [HEIGHT] = product->line_stride};
    for (int axis = HEIGHT; axis >= DEPTH; axis--) {
        if (window->input[axis] > 1 &&
            !continues(&product->input.row_stride, window->input[WIDTH], strides[axis]))
            return;
        window->output[WIDTH] = window->input[WIDTH] *= window->input[axis];
        window->output[axis] = window->input[axis] = 1;
    }
    struct matrix *operands[] = {&product->input, &product->zero, &product->row_scale, &product->residual,
                                 &product->output};
    for (; product->batches.rank > 0; product->batches.rank--) {
        int axis = product->batches.rank - 1;
        bool merges = product->packed.batch_strides[axis] == 0;
        for (size_t i = 0; i < sizeof operands / sizeof operands[0] && product->batches.along[axis] > 1; i++)
            merges &=
                continues(&operands[i]->row_stride, window->input[WIDTH], operands[i]->batch_strides[axis]);
        if (!merges && product->batches.along[axis] > 1)
            return;
        window->output[WIDTH] = window->input[WIDTH] *= product->batches.along[axis];
    }
}

static void cut_rows(struct integer_plan *plan, int64_t rows)
{
    const int64_t *sizes = plan->window.output;
    plan->pixel_parts = divide_up(sizes[WIDTH], rows);
    plan->line_parts = divide_up(sizes[HEIGHT], max_int(rows / sizes[WIDTH], 1));
}

static int64_t count_boxes(const struct integer_plan *plan)
{
    return plan->batches * plan->groups * plan->window.output[DEPTH] * plan->line_parts * plan->pixel_parts;
}

// Threads that divide the rows each read all the weights, and those that divide the columns all the input.
// They repeat the smaller.
static void share_tasks(struct integer_plan *plan, int64_t rows, int threads)
{
    const int64_t *sizes = plan->window.output;
    int64_t wanted = (int64_t)threads * TASKS_PER_THREAD, blocks = divide_up(plan->columns, BLOCK_COLUMNS);
    int64_t pixels = volume(plan->product.shape.window.output), plane = sizes[HEIGHT] * sizes[WIDTH];
    bool by_rows = pixels > plan->columns || plan->product.format.algorithm != INTEGER_DIRECT;
    // Tasks that divide the columns would each widen or quantise the same rows.
    bool stages_slowly = plan->tile->dot == DOT_WIDENED || reads_floats(&plan->product);
    by_rows |= stages_slowly && pixels >= (int64_t)MIN_SHARED_ROWS * threads;
    if (plan->product.format.algorithm == INTEGER_WINOGRAD && plane < MIN_SHARED_ROWS)
        by_rows = false;
    if (by_rows && count_boxes(plan) < wanted) {
        int64_t parts = divide_up(wanted, plan->batches * plan->groups * sizes[DEPTH]);
        int64_t least = divide_up(MIN_SHARED_ROWS * volume(sizes), pixels);
        cut_rows(plan, min_int(rows, max_int(divide_up(plane, parts), least)));
    }
    int64_t *parts = plan->pixel_parts > 1 || sizes[HEIGHT] == 1 ? &plan->pixel_parts : &plan->line_parts;
    int64_t most = parts == &plan->pixel_parts ? sizes[WIDTH] : sizes[HEIGHT];
    while (count_boxes(plan) > 1 && count_boxes(plan) % threads != 0 && *parts < most &&
           (by_rows || blocks == 1))
        ++*parts;
    if (plan->product.format.algorithm == INTEGER_MAX_POOL || (by_rows && count_boxes(plan) >= threads))
        return;
    wanted = stages_slowly && pixels >= STREAMED_ROWS ? threads : wanted;
    plan->column_parts = min_int(divide_up(wanted, count_boxes(plan)), blocks);
    while (plan->column_parts < blocks && count_boxes(plan) * plan->column_parts % threads != 0)
        plan->column_parts++;
}

static int count_threads(const struct integer_plan *plan, int most)
{
    const struct conv_shape *shape = &plan->product.shape;
    double rows = (double)plan->batches * (double)max_int(volume(shape->window.output), STREAMED_ROWS);
    double depth =
        (double)shape->input_channels / (double)shape->groups * (double)volume(shape->window.kernel);
    return threads_up_to(most, rows * (double)shape->output_channels * (depth + FINISHING_WORK) / SPEED);
}

void make_integer_plan(struct integer_plan *plan, const struct machine *machine,
                       const struct integer_product *product, int most_threads)
{
    const struct conv_shape *shape = &plan->product.shape;
    const struct integer_method *method = methods[product->format.algorithm];
    *plan = (struct integer_plan){machine, .product = *product};
    merge_rows(&plan->product);
    plan->batches = count_batches(&plan->product.batches);
    if (plan->batches == 0 || shape->output_channels == 0 || volume(shape->window.output) == 0)
        return;

    plan->tile = tile_of(product->format);
    plan->kernels = BUILD_FOR(integer_kernels, plan->tile->isa);
    plan->dot = &plan->kernels->dots[plan->tile->dot];
    plan->window = shape->window;
    plan->groups = 1;
    plan->channels = shape->input_channels;
    plan->columns = shape->output_channels;
    plan->column_parts = 1;
    int64_t rows = method->prepare(plan);
    cut_rows(plan, rows);
    plan->threads = count_threads(plan, most_threads);
    if (plan->threads > 1)
        share_tasks(plan, rows, plan->threads);
    const int64_t *sizes = plan->window.output;
    plan->largest = (struct box){
        .count = {1, divide_up(sizes[HEIGHT], plan->line_parts), divide_up(sizes[WIDTH], plan->pixel_parts)}};
    double bytes = method->thread_bytes(plan);
    plan->thread_bytes =
        bytes < (double)MAX_ELEMENTS ? (size_t)round_up((int64_t)bytes, LINE_BYTES) : SIZE_MAX;
}

size_t integer_scratch_bytes(const struct target *target, const struct integer_product *product, int threads)
{
    struct integer_plan plan;
    make_integer_plan(&plan, &(struct machine){.target = target}, product, threads);
    return plan.thread_bytes == SIZE_MAX ? SIZE_MAX : plan.thread_bytes * (size_t)threads;
}

// ---- Running ----

static void find_operands(struct integer_task *task, int64_t batch)
{
    const struct integer_plan *plan = task->plan;
    const struct integer_product *product = &plan->product;
    struct batches position;
    locate_batch(&product->batches, batch, &position);
    task->first_row = batch * volume(product->shape.window.output);
    size_t result_bytes = type_size(product->requantization.type);
    size_t input_bytes = reads_floats(product) ? sizeof(float) : 1;
    task->input = batch_data(&product->input, &position, input_bytes);
    task->packed = batch_data(&product->packed, &position, 1);
    task->zeros = batch_data(&product->zero, &position, 1);
    task->zero = task->zeros ? *task->zeros : 0;
    task->row_scale = batch_data(&product->row_scale, &position, sizeof(float));
    task->residual = batch_data(&product->residual, &position, result_bytes);
    task->output = batch_data(&product->output, &position, result_bytes);
    if (task->group > 0) {
        task->input += task->input ? task->group * plan->channels * product->input.column_stride : 0;
        task->packed +=
            task->group * (int64_t)integer_packed_bytes(&product->shape, product->format) / plan->groups;
    }
}

static int64_t take_part(int64_t *index, int64_t parts)
{
    int64_t part = *index % parts;
    *index /= parts;
    return part;
}

static void cut_axis(struct box *box, const struct integer_plan *plan, int axis, int64_t parts,
                     int64_t *index)
{
    int64_t part = take_part(index, parts);
    box->first[axis] = part_start(plan->window.output[axis], parts, part);
    box->count[axis] = part_start(plan->window.output[axis], parts, part + 1) - box->first[axis];
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct integer_plan *plan = argument;
    int64_t blocks = divide_up(plan->columns, BLOCK_COLUMNS), part = take_part(&index, plan->column_parts);
    struct integer_task task = {
        .plan = plan,
        .thread = thread,
        .column_begin = part_start(blocks, plan->column_parts, part) * BLOCK_COLUMNS,
        .column_end =
            min_int(part_start(blocks, plan->column_parts, part + 1) * BLOCK_COLUMNS, plan->columns),
        .memory = (char *)plan->machine->scratch + (size_t)thread * plan->thread_bytes,
    };
    task.group = take_part(&index, plan->groups);
    cut_axis(&task.box, plan, WIDTH, plan->pixel_parts, &index);
    cut_axis(&task.box, plan, HEIGHT, plan->line_parts, &index);
    cut_axis(&task.box, plan, DEPTH, plan->window.output[DEPTH], &index);
    find_operands(&task, index);
    methods[plan->product.format.algorithm]->run(&task);
}

// Denormals are kept, since a scale may be one when its sums are not.
void run_integer_plan(struct integer_plan *plan)
{
    if (plan->threads)
        spread_in(IEEE_STATE, plan->machine->pool, plan->threads, count_boxes(plan) * plan->column_parts,
                  run_task, plan);
}

void integer_run(const struct machine *machine, const struct integer_product *product)
{
    struct integer_plan plan;
    make_integer_plan(&plan, machine, product, pool_threads(machine->pool));
    run_integer_plan(&plan);
}

void find_terms(const struct integer_task *task, int64_t column, int64_t columns, const int32_t *weight_sums,
                int32_t zero, struct column_terms *terms)
{
    const struct integer_plan *plan = task->plan;
    struct column_request request = {&plan->product, task->group * plan->columns + column, columns,
                                     weight_sums ? weight_sums + column : NULL, zero};
    plan->kernels->find_terms(&request, terms);
}

struct destination destination_at(const struct integer_task *task, const struct column_terms *terms,
                                  int32_t *block, int64_t row, int64_t column)
{
    static const float one = 1;
    const struct integer_product *product = &task->plan->product;
    int64_t bytes = product->requantization.type == INGOT_UINT8 ? 1 : (int64_t)sizeof(float);
    struct destination to = {
        terms, (char *)block, (const char *)zeros, &one, BLOCK_COLUMNS * sizeof *block, 0, 0};
    column += task->group * task->plan->columns;
    if (!product->hook) {
        to.output_step = product->output.row_stride * bytes;
        to.output = task->output + row * to.output_step + column * bytes;
    }
    if (task->residual) {
        to.residual_step = product->residual.row_stride * bytes;
        to.residual = task->residual + row * to.residual_step + column * bytes;
    }
    if (task->row_scale) {
        to.row_scale_stride = product->row_scale.row_stride;
        to.row_scale = task->row_scale + row * to.row_scale_stride;
    }
    return to;
}

void report_block(const struct integer_task *task, int32_t *block, int64_t row, int64_t rows, int64_t column,
                  int64_t columns)
{
    const struct integer_product *product = &task->plan->product;
    column += task->group * task->plan->columns;
    if (product->table)
        task->plan->kernels->look_up(product->table,
                                     (uint8_t *)task->output + row * product->output.row_stride + column,
                                     product->output.row_stride, rows, columns);
    row += task->first_row;
    void *origin = displaced(block, -(uintptr_t)(row * BLOCK_COLUMNS + column) * sizeof *block);
    if (product->hook)
        product->hook(product->hook_argument, task->thread, origin, row, row + rows, column,
                      column + columns);
}
