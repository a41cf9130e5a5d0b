// Launches the 8-bit kernels: fills in their sizes and addresses, packs weights that come with the run, and
// hooks a fused epilogue to them.
#include "kernels/tuned/window.h"
#include "runtime/executor/state.h"

// The executor's scratch holds each thread's arguments and scratch for the nest, then any weights packed for
// this run, then the kernel's own.
struct launch {
    struct executor *executor;
    const struct step *step;
    struct block_epilogue epilogue;
    struct integer_product product;
    struct matrix weights; // that are to be packed
    int64_t matrices;      // how many different ones
    size_t packed_bytes;   // of each
};

static void describe_shape(struct launch *launch, bool is_image)
{
    const struct executor *executor = launch->executor;
    const int64_t *dims = executor->dims;
    const struct heavy_step *step = &launch->step->heavy;
    struct integer_product *product = &launch->product;
    int rank = step->result.rank, columns = is_image ? 1 : rank - 1;
    int64_t inputs = dims[step->input.sizes[columns]], outputs = dims[step->result.sizes[columns]];
    product->batches.rank = is_image ? 1 : rank - 2;
    for (int axis = 0; axis < product->batches.rank; axis++)
        product->batches.along[axis] = dims[step->result.sizes[axis]];
    if (!is_image) {
        product->shape = matrix_as_conv(dims[step->result.sizes[rank - 2]], inputs, outputs);
        return;
    }
    product->shape = (struct conv_shape){1, launch->step->kind == STEP_POOL ? inputs : step->shape.groups,
                                         inputs, outputs, step->shape.window};
    struct images images = images_of(executor, step, &product->shape.window);
    product->plane_stride = images.strides[DEPTH];
    product->line_stride = images.strides[HEIGHT];
    product->output.row_stride = pixel_stride(executor, &step->result);
    product->residual.row_stride = step->residual.place.buffer == NONE ? 0 : outputs;
}

static void describe_product(struct launch *launch)
{
    const struct executor *executor = launch->executor;
    const struct heavy_step *step = &launch->step->heavy;
    const struct integer_step *integer = step->integer;
    struct integer_product *product = &launch->product;
    bool is_image = launch->step->kind != STEP_MATMUL;
    product->format = step->format;
    fill_matrix(executor, &step->input, is_image, &product->input);
    fill_matrix(executor, &integer->zero, is_image, &product->zero);
    product->input_scale = executor_address(executor, step->gate.place);
    product->packed.data = (void *)step->packed;
    product->offset = integer->offset;
    product->table = integer->table;
    product->bias = step->bias;
    fill_matrix(executor, &integer->scale, is_image, &product->scale);
    fill_matrix(executor, &integer->row_scale, is_image, &product->row_scale);
    fill_matrix(executor, &step->residual, is_image, &product->residual);
    fill_matrix(executor, &step->result, is_image, &product->output);
    product->requantization = integer->requantization;
    describe_shape(launch, is_image);
    if (launch->step->nest_count) {
        product->output = (struct matrix){0};
        product->hook = run_block_epilogue;
        product->hook_argument = &launch->epilogue;
    }
}

// ---- Weights that come with the run ----

// Batches that share a matrix share its packed copy. False if the copies are too large for any memory.
static bool size_weights(struct launch *launch)
{
    const struct heavy_step *step = &launch->step->heavy;
    struct integer_product *product = &launch->product;
    fill_matrix(launch->executor, &step->weights, launch->step->kind != STEP_MATMUL, &launch->weights);
    launch->packed_bytes = integer_packed_bytes(&product->shape, product->format);
    launch->matrices = 1;
    for (int axis = product->batches.rank - 1; axis >= 0 && launch->step->kind == STEP_MATMUL; axis--) {
        if (launch->weights.batch_strides[axis] == 0)
            continue;
        product->packed.batch_strides[axis] = launch->matrices * (int64_t)launch->packed_bytes;
        if ((double)launch->matrices * (double)product->batches.along[axis] * (double)launch->packed_bytes >
            (double)MAX_ELEMENTS)
            return false;
        launch->matrices *= product->batches.along[axis];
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
    struct weight_matrix weights = {
        .data = launch->weights.data,
        .is_signed = zero->type == INGOT_INT8,
        .column_stride = is_matmul ? launch->weights.column_stride : launch->weights.batch_strides[0],
        .channel_stride = is_matmul ? launch->weights.row_stride : launch->weights.column_stride,
        .zeros = {executor_address(executor, zero->place),
                  .column_stride = zero->rank ? executor->dims[zero->strides[0]] : 0},
    };
    char *packed = (char *)product->packed.data + (size_t)index * launch->packed_bytes;
    for (int axis = product->batches.rank - 1; axis >= 0; axis--) {
        if (product->packed.batch_strides[axis] == 0)
            continue;
        weights.data = displaced(weights.data, (uintptr_t)(index % product->batches.along[axis] *
                                                           launch->weights.batch_strides[axis]));
        index /= product->batches.along[axis];
    }
    integer_pack(launch->matrices == 1 ? executor->pool : NULL, &product->shape, product->format, &weights,
                 packed);
}

bool run_integer(struct executor *executor, const struct step *step, struct error *error)
{
    enum { LEAST_SHARED_BYTES = 32 << 10 };
    const struct target *target = &executor->program->target;
    struct launch launch = {
        executor, step,
        .epilogue = {executor, step->nests, nest_room_for(executor, step), step->heavy.integer->block}};
    describe_product(&launch);
    bool fits = step->heavy.weights.place.buffer == NONE || size_weights(&launch);
    size_t packed_at = nest_room_bytes(launch.epilogue.room) * (size_t)executor->threads;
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
