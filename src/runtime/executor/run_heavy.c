// Launches the tuned kernels: fills in their sizes and addresses, and hooks a fused epilogue to them.
#include <math.h>

#include "runtime/executor/state.h"

// The executor's scratch holds the epilogue's part for each thread, then any weights packed for this run,
// then the kernel's own.
struct launch {
    struct executor *executor;
    const struct heavy_step *step;
    struct epilogue epilogue;
    size_t scratch_used;
};

static bool reserve_machine(const struct launch *launch, size_t bytes, struct machine *machine,
                            struct error *error)
{
    struct executor *executor = launch->executor;
    if (!reserve_scratch(executor, launch->scratch_used + bytes, error))
        return false;
    *machine = (struct machine){&executor->program->target, executor->pool,
                                executor->scratch->data + launch->scratch_used};
    return true;
}

static bool admit_operand(struct executor *executor, const struct operand *operand, int first_axis,
                          struct error *error)
{
    enum { ALWAYS_ADMITTED = 1 << 22 };
    double elements = 1;
    bool repeats = false;
    for (int axis = first_axis; axis < operand->rank; axis++) {
        int64_t size = executor->dims[operand->sizes[axis]];
        elements *= (double)size;
        repeats |= size > 1 && executor->dims[operand->strides[axis]] == 0;
    }
    if (!repeats || elements <= ALWAYS_ADMITTED)
        return true;
    size_t bytes = (size_t)fmin(elements, (double)MAX_ELEMENTS) * sizeof(float);
    if (!quota_take(executor->quota, bytes, "a broadcast, as if it were stored", error))
        return false;
    quota_give_back(executor->quota, bytes);
    return true;
}

bool admit_broadcasts(struct executor *executor, const struct step *step, struct error *error)
{
    const struct heavy_step *heavy = &step->heavy;
    if (step->kind != STEP_MATMUL)
        return step->kind != STEP_POOL || admit_operand(executor, &heavy->input, 1, error);
    return admit_operand(executor, &heavy->input, heavy->input.rank - 2, error) &&
           (heavy->packed || admit_operand(executor, &heavy->weights, heavy->weights.rank - 2, error));
}

// The nest addresses the buffer as if all its rows were there.
void run_block_epilogue(void *argument, int thread, void *origin, int64_t row_begin, int64_t row_end,
                        int64_t column_begin, int64_t column_end)
{
    const struct block_epilogue *epilogue = argument;
    const struct executor *executor = epilogue->executor;
    const struct nest_launch *launch = epilogue->launch;
    char *memory = executor->scratch->data + (size_t)thread * nest_room_bytes(epilogue->room);
    struct nest_call call = nest_call_in(executor, launch, epilogue->room, memory, thread);
    for (int i = 0; i < launch->nest.buffer_count; i++)
        if (launch->buffers[i].buffer == epilogue->buffer)
            ((void **)memory)[i] = origin;
    call.row_begin = row_begin;
    call.row_end = row_end;
    call.column_begin = column_begin;
    call.column_end = column_end;
    call_nest(executor, launch, &call);
}

void fill_matrix(const struct executor *executor, const struct operand *operand, bool is_image,
                 struct matrix *matrix)
{
    if (operand->place.buffer == NONE)
        return;
    const int64_t *dims = executor->dims;
    int last = operand->rank - 1, columns = is_image ? 1 : last;
    matrix->data = executor_address(executor, operand->place);
    for (int axis = 0; axis < (is_image ? 1 : last - 1); axis++)
        matrix->batch_strides[axis] = dims[operand->strides[axis]];
    matrix->row_stride = dims[operand->strides[is_image ? last : last - 1]];
    // The stride of a lone column is free, and 1 is the fast one.
    matrix->column_stride = dims[operand->sizes[columns]] == 1 ? 1 : dims[operand->strides[columns]];
}

struct matmul matmul_of(const struct executor *executor, const struct heavy_step *step)
{
    const int *sizes = step->result.sizes;
    int rank = step->result.rank;
    struct matmul matmul = {
        .m = executor->dims[sizes[rank - 2]],
        .n = executor->dims[sizes[rank - 1]],
        .k = executor->dims[step->input.sizes[rank - 1]],
        .batches.rank = rank - 2,
        .packed = step->packed,
        .halves = step->format.halves,
        .epilogue = {.bias = step->bias, .low = step->low, .high = step->high},
    };
    for (int i = 0; i < rank - 2; i++)
        matmul.batches.along[i] = executor->dims[sizes[i]];
    fill_matrix(executor, &step->input, false, &matmul.a);
    fill_matrix(executor, &step->weights, false, &matmul.b);
    fill_matrix(executor, &step->result, false, &matmul.c);
    fill_matrix(executor, &step->residual, false, &matmul.residual);
    return matmul;
}

static bool run_matmul(const struct launch *launch, struct error *error)
{
    const struct executor *executor = launch->executor;
    struct matmul matmul = matmul_of(executor, launch->step);
    matmul.epilogue = launch->epilogue;
    struct machine machine;
    if (!reserve_machine(launch, matmul_scratch_bytes(&executor->program->target, &matmul, executor->threads),
                         &machine, error))
        return false;
    matmul_run(&machine, &matmul);
    return true;
}

struct images images_of(const struct executor *executor, const struct heavy_step *step, struct window *window)
{
    const int64_t *dims = executor->dims;
    const struct operand *input = &step->input;
    struct images images = {.data = executor_address(executor, input->place),
                            .batch_stride = dims[input->strides[0]],
                            .channel_stride = dims[input->sizes[1]] == 1 ? 1 : dims[input->strides[1]]};
    int axes = input->rank - 2;
    for (int axis = 0; axis < axes; axis++) {
        int i = WINDOW_AXES - axes + axis;
        images.strides[i] = dims[input->strides[2 + axis]];
        window->input[i] = dims[input->sizes[2 + axis]];
        window->output[i] = dims[step->result.sizes[2 + axis]];
        window->pad_before[i] = dims[step->pads[axis]];
        window->pad_after[i] = dims[step->pads[axes + axis]];
    }
    return images;
}

// An axis of size 1 has no stride.
int64_t pixel_stride(const struct executor *executor, const struct operand *result)
{
    int axis = result->rank - 1;
    while (axis > 1 && executor->dims[result->strides[axis]] == 0)
        axis--;
    return max_int(executor->dims[result->strides[axis > 1 ? axis : 0]], executor->dims[result->sizes[1]]);
}

struct conv conv_of(const struct executor *executor, const struct heavy_step *step)
{
    struct conv conv = {
        .shape = step->shape,
        .format = step->format,
        .packed = step->packed,
        .output = executor_address(executor, step->result.place),
        .residual = executor_address(executor, step->residual.place),
        .output_stride = pixel_stride(executor, &step->result),
        .residual_stride = step->shape.output_channels,
        .gate = executor_address(executor, step->gate.place),
        .gate_stride = step->gate.place.buffer == NONE ? 0 : executor->dims[step->gate.strides[0]],
        .epilogue = {.bias = step->bias, .low = step->low, .high = step->high},
        .silu = step->silu,
    };
    conv.shape.batch = executor->dims[step->result.sizes[0]];
    conv.input = images_of(executor, step, &conv.shape.window);
    return conv;
}

static bool run_conv(struct launch *launch, struct error *error)
{
    const struct executor *executor = launch->executor;
    const struct heavy_step *step = launch->step;
    const struct target *target = &executor->program->target;
    struct conv conv = conv_of(executor, step);
    conv.epilogue = launch->epilogue;
    size_t packed_at = launch->scratch_used;
    if (!step->packed)
        launch->scratch_used += (size_t)round_up((int64_t)conv_packed_bytes(&conv.shape, conv.format), 64);
    struct machine machine;
    if (!reserve_machine(launch, conv_scratch_bytes(target, &conv, executor->threads), &machine, error))
        return false;
    if (!step->packed) {
        float *packed = (float *)(executor->scratch->data + packed_at);
        struct weight_matrix weights = {.data = executor_address(executor, step->weights.place)};
        conv_pack(executor->pool, &conv.shape, conv.format, &weights, packed);
        conv.packed = packed;
    }
    conv_run(&machine, &conv);
    return true;
}

static bool run_pooling(const struct launch *launch, struct error *error)
{
    const struct executor *executor = launch->executor;
    const struct heavy_step *step = launch->step;
    struct pooling pooling = {
        .kind = step->pooling,
        .batch = executor->dims[step->result.sizes[0]],
        .channels = executor->dims[step->result.sizes[1]],
        .window = step->shape.window,
        .output = executor_address(executor, step->result.place),
        .output_stride = pixel_stride(executor, &step->result),
        .epilogue = launch->epilogue,
    };
    pooling.input = images_of(executor, step, &pooling.window);
    struct machine machine;
    bool is_planar = step->format.algorithm == CONV_PLANAR;
    size_t bytes =
        (is_planar ? planar_pooling_scratch_bytes : pooling_scratch_bytes)(&pooling, executor->threads);
    if (!reserve_machine(launch, bytes, &machine, error))
        return false;
    (is_planar ? planar_pooling_run : pooling_run)(&machine, &pooling);
    return true;
}

bool run_heavy(struct executor *executor, const struct step *step, struct error *error)
{
    const struct heavy_step *heavy = &step->heavy;
    for (int i = 0; i < heavy->result.rank; i++)
        if (executor->dims[heavy->result.sizes[i]] == 0)
            return true;
    if (!admit_broadcasts(executor, step, error))
        return blame(executor, step->source, error);
    if (heavy->integer)
        return run_integer(executor, step, error);
    struct launch launch = {
        executor, heavy, {.bias = heavy->bias, .low = heavy->low, .high = heavy->high}, 0};
    struct nest_job job = {0};
    if (step->nest_count) {
        job = nest_job_prepare(executor, step->nests);
        launch.epilogue.hook = nest_job_run;
        launch.epilogue.hook_argument = &job;
        launch.scratch_used = job.scratch_bytes * (size_t)executor->threads;
    }
    bool done = step->kind == STEP_MATMUL ? run_matmul(&launch, error)
                : step->kind == STEP_CONV ? run_conv(&launch, error)
                                          : run_pooling(&launch, error);
    if (!done)
        return blame(executor, step->source, error);
    return !step->nest_count || nest_job_finish(&job, error);
}
