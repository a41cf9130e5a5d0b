// Launches the 8-bit kernels: fills in their sizes and addresses, packs weights that come with the run, and
// hooks a fused epilogue to them.
#include "kernels/tuned/window.h"
#include "runtime/executor/state.h"

// The executor's scratch holds each thread's arguments and scratch for the nest, then any weights packed for
// this run, then the kernel's own.
struct launch {
    struct executor *executor;
    const struct step *step;
    struct nest_room room;
    struct integer_product product;
    struct batched_matrix weights; // that are to be packed
    int64_t matrices;              // how many different ones
    size_t packed_bytes;           // of each
};

// A matmul's operand has its result's batch axes. A convolution's has one, and a row for each pixel.
static struct batched_matrix matrix_of(const struct launch *launch, const struct operand *operand)
{
    const int64_t *dims = launch->executor->dims;
    struct batched_matrix matrix = {.data = executor_address(launch->executor, operand->place)};
    if (operand->place.buffer == NONE)
        return matrix;
    bool is_matmul = launch->step->kind == STEP_MATMUL;
    int columns = is_matmul ? operand->rank - 1 : 1;
    for (int axis = 0; axis < launch->product.batch_rank; axis++)
        matrix.batch_strides[axis] = dims[operand->strides[axis]];
    matrix.row_stride = dims[operand->strides[operand->rank - (is_matmul ? 2 : 1)]];
    matrix.column_stride = dims[operand->strides[columns]];
    return matrix;
}

static void describe_matmul(struct launch *launch)
{
    const int64_t *dims = launch->executor->dims;
    const struct heavy_step *step = &launch->step->heavy;
    struct integer_product *product = &launch->product;
    int rank = step->result.rank;
    product->batch_rank = rank - 2;
    product->shape.input_channels = dims[step->input.sizes[rank - 1]];
    product->shape.output_channels = dims[step->result.sizes[rank - 1]];
    product->shape.window.input[WIDTH] = product->shape.window.output[WIDTH] =
        dims[step->result.sizes[rank - 2]];
    product->output = matrix_of(launch, &step->result);
    product->residual = matrix_of(launch, &step->residual);
}

static void describe_windows(struct launch *launch)
{
    const struct executor *executor = launch->executor;
    const struct heavy_step *step = &launch->step->heavy;
    struct integer_product *product = &launch->product;
    struct images images = images_of(executor, step, &product->shape.window);
    product->batch_rank = 1;
    product->plane_stride = images.strides[DEPTH];
    product->line_stride = images.strides[HEIGHT];
    product->shape.input_channels = executor->dims[step->input.sizes[1]];
    product->shape.output_channels = executor->dims[step->result.sizes[1]];
    if (launch->step->kind == STEP_POOL)
        product->shape.groups = product->shape.input_channels;
    product->output = matrix_of(launch, &step->result);
    product->output.row_stride = pixel_stride(executor, &step->result);
    product->residual = matrix_of(launch, &step->residual);
    product->residual.row_stride = step->residual.place.buffer == NONE ? 0 : product->shape.output_channels;
}

// The nest addresses the sums as if all their rows were there. It is handed an address that puts the block's
// where they lie.
static void run_epilogue(void *argument, int thread, void *block, int64_t row_begin, int64_t row_end,
                         int64_t column_begin, int64_t column_end)
{
    const struct launch *launch = argument;
    const struct nest_launch *nest = launch->step->nests;
    const struct executor *executor = launch->executor;
    char *memory = executor->scratch->data + (size_t)thread * nest_room_bytes(launch->room);
    struct nest_call call = nest_call_in(executor, nest, launch->room, memory, thread);
    uintptr_t skipped = (uintptr_t)(row_begin * BLOCK_COLUMNS + column_begin) * sizeof(float);
    for (int i = 0; i < nest->nest.buffer_count; i++)
        if (nest->buffers[i].buffer == launch->step->heavy.integer->block)
            ((void **)memory)[i] = displaced(block, -skipped);
    call.row_begin = row_begin;
    call.row_end = row_end;
    call.column_begin = column_begin;
    call.column_end = column_end;
    call_nest(executor, nest, &call);
}

static void describe_product(struct launch *launch)
{
    const struct executor *executor = launch->executor;
    const struct heavy_step *step = &launch->step->heavy;
    const struct integer_step *integer = step->integer;
    struct integer_product *product = &launch->product;
    product->shape = step->shape;
    product->format = integer->format;
    (launch->step->kind == STEP_MATMUL ? describe_matmul : describe_windows)(launch);
    for (int axis = 0; axis < product->batch_rank; axis++)
        product->batch[axis] = executor->dims[step->result.sizes[axis]];
    product->input = matrix_of(launch, &step->input);
    if (product->shape.input_channels == 1)
        product->input.column_stride = 1;
    product->zero = matrix_of(launch, &integer->zero);
    product->packed.data = (void *)step->packed;
    product->offset = integer->offset;
    product->table = integer->table;
    product->bias = step->bias;
    product->scale = matrix_of(launch, &integer->scale);
    product->row_scale = matrix_of(launch, &integer->row_scale);
    product->requantization = integer->requantization;
    if (launch->step->nest_count) {
        product->output = (struct batched_matrix){0};
        product->hook = run_epilogue;
        product->hook_argument = launch;
    }
}

// ---- Weights that come with the run ----

// Batches that share a matrix share its packed copy. False if the copies are too large for any memory.
static bool size_weights(struct launch *launch)
{
    const struct heavy_step *step = &launch->step->heavy;
    struct integer_product *product = &launch->product;
    launch->weights = matrix_of(launch, &step->weights);
    launch->packed_bytes = integer_packed_bytes(&product->shape, product->format);
    launch->matrices = 1;
    for (int axis = product->batch_rank - 1; axis >= 0 && launch->step->kind == STEP_MATMUL; axis--) {
        if (launch->weights.batch_strides[axis] == 0)
            continue;
        product->packed.batch_strides[axis] = launch->matrices * (int64_t)launch->packed_bytes;
        if ((double)launch->matrices * (double)product->batch[axis] * (double)launch->packed_bytes >
            (double)MAX_ELEMENTS)
            return false;
        launch->matrices *= product->batch[axis];
    }
    return true;
}

static void pack_matrix(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct launch *launch = argument;
    const struct executor *executor = launch->executor;
    const struct heavy_step *step = &launch->step->heavy;
    const struct integer_product *product = &launch->product;
    const struct operand *zero = &step->integer->weight_zero;
    bool is_matmul = launch->step->kind == STEP_MATMUL;
    struct integer_weights weights = {
        .data = launch->weights.data,
        .zeros = executor_address(executor, zero->place),
        .is_signed = zero->type == INGOT_INT8,
        .column_stride = is_matmul ? launch->weights.column_stride : launch->weights.batch_strides[0],
        .channel_stride = is_matmul ? launch->weights.row_stride : launch->weights.column_stride,
        .zero_stride = zero->rank ? executor->dims[zero->strides[0]] : 0,
    };
    char *packed = (char *)product->packed.data + (size_t)index * launch->packed_bytes;
    for (int axis = product->batch_rank - 1; axis >= 0; axis--) {
        if (product->packed.batch_strides[axis] == 0)
            continue;
        weights.data = displaced(
            weights.data, (uintptr_t)(index % product->batch[axis] * launch->weights.batch_strides[axis]));
        index /= product->batch[axis];
    }
    integer_pack(launch->matrices == 1 ? executor->pool : NULL, &product->shape, product->format, &weights,
                 packed);
}

bool run_integer(struct executor *executor, const struct step *step, struct error *error)
{
    enum { LEAST_SHARED_BYTES = 32 << 10 };
    const struct target *target = &executor->program->target;
    struct launch launch = {.executor = executor, .step = step, .room = nest_room_for(executor, step)};
    describe_product(&launch);
    bool fits = step->heavy.weights.place.buffer == NONE || size_weights(&launch);
    size_t packed_at = nest_room_bytes(launch.room) * (size_t)executor->threads;
    size_t packed_bytes = (size_t)launch.matrices * launch.packed_bytes;
    size_t own_bytes = fits ? integer_scratch_bytes(target, &launch.product, executor->threads) : SIZE_MAX;
    if (own_bytes == SIZE_MAX)
        return fail(error, INGOT_LIMIT, "its operands are too large to copy") ||
               blame(executor, step->source, error);
    if (!reserve_scratch(executor, packed_at + packed_bytes + own_bytes, error))
        return blame(executor, step->source, error);
    if (launch.matrices) {
        launch.product.packed.data = executor->scratch->data + packed_at;
        pool_run(launch.matrices > 1 && packed_bytes >= LEAST_SHARED_BYTES ? executor->pool : NULL,
                 launch.matrices, pack_matrix, &launch);
    }
    integer_run(&(struct machine){target, executor->pool, executor->scratch->data + packed_at + packed_bytes},
                &launch.product);
    return !step->nest_count || nest_job_finish(&(struct nest_job){executor, step->nests, 0}, error);
}
