// Launches a matmul, a convolution or a pooling: describes it to the kernel, and picks its tiles.
//
// The thresholds follow from a GPU's limits. None has been tuned by timing.
#include <inttypes.h>
#include <stdlib.h>

#include "gpu/launch/code.h"

enum { MOST_THIN_ROWS = 2 * THIN_ROWS, LEAST_SPLIT_DEPTH = 128, SIZE_LIMIT = (1 << 30) - 1 };

struct job {
    struct gpu_stream *stream;
    const struct gpu_call *call;
    const struct heavy_step *step;
    struct gpu_arguments arguments;
    struct gpu_heavy *heavy;
    int64_t too_large; // a size over the limit, or 0
};

static int narrow(struct job *job, int64_t size)
{
    if (llabs(size) <= SIZE_LIMIT)
        return (int)size;
    job->too_large = size;
    return 1;
}

static bool within_limit(const struct job *job, struct error *error)
{
    return !job->too_large ||
           fail(error, INGOT_LIMIT,
                "a matmul, convolution or pooling has a size of %" PRId64 ": the limit on a GPU is %d",
                job->too_large, SIZE_LIMIT);
}

static struct gpu_divisor divisor_of(struct job *job, int64_t size)
{
    struct gpu_divisor divisor = {.value = (unsigned)max_int(narrow(job, size), 1)};
    while (1U << divisor.shift < divisor.value)
        divisor.shift++;
    divisor.magic = (unsigned)(((uint64_t)((1U << divisor.shift) - divisor.value) << 32) / divisor.value + 1);
    return divisor;
}

// Axes below 0 count from the last.
static int64_t size_of(const struct job *job, const struct operand *operand, int axis)
{
    return job->call->dims[operand->sizes[axis < 0 ? operand->rank + axis : axis]];
}

static int64_t stride_of(const struct job *job, const struct operand *operand, int axis)
{
    if (operand->place.buffer == NONE)
        return 0;
    return job->call->dims[operand->strides[axis < 0 ? operand->rank + axis : axis]];
}

static enum heavy_variant choose_tiles(const struct device *device, const struct gpu_code *code,
                                       struct gpu_heavy *heavy)
{
    enum heavy_variant variant = HEAVY_SMALL;
    const struct gpu_blocking *blocking = code->blocking;
    int large = blocking->large_tile ?: blocking->small_tile;
    int64_t large_tiles = heavy->batches * divide_up(heavy->m, large) * divide_up(heavy->n, large);
    double filled = (double)heavy->batches * heavy->m * heavy->n / ((double)large_tiles * large * large);
    // A large tile's sums would not stay in the registers of a CPU.
    if (blocking->large_tile && large_tiles >= device->processors && filled >= 0.75 && !device->is_cpu)
        variant = HEAVY_LARGE;
    else if (code->variants[HEAVY_THIN] && heavy->m <= MOST_THIN_ROWS)
        variant = HEAVY_THIN;
    int side = variant == HEAVY_LARGE ? large : blocking->small_tile;
    heavy->row_tiles = (int)divide_up(heavy->m, variant == HEAVY_THIN ? THIN_ROWS : side);
    heavy->column_tiles = (int)divide_up(heavy->n, variant == HEAVY_THIN ? blocking->thin_columns : side);
    // Too few tiles to fill the device share out the depth as well. Thin ones only wait for memory, so it
    // takes more of them.
    int64_t tiles = (int64_t)heavy->batches * heavy->row_tiles * heavy->column_tiles;
    int64_t wanted = (int64_t)device->processors * (variant == HEAVY_THIN    ? 4
                                                    : variant == HEAVY_SMALL ? 2
                                                                             : 1);
    int64_t splits = max_int(min_int(wanted / tiles, heavy->k / LEAST_SPLIT_DEPTH), 1);
    heavy->split_depth = (int)round_up(divide_up(heavy->k, splits), blocking->side);
    heavy->splits = splits == 1 ? 1 : (int)divide_up(heavy->k, heavy->split_depth);
    return variant;
}

static bool launch_tiles(struct job *job, struct error *error)
{
    struct gpu_heavy *heavy = job->heavy;
    const struct gpu_code *code = job->call->code;
    enum heavy_variant variant = choose_tiles(job->stream->device, code, heavy);
    int64_t blocks = (int64_t)heavy->batches * heavy->row_tiles * heavy->column_tiles * heavy->splits;
    if (heavy->splits == 1)
        return gpu_enqueue(job->stream, &job->arguments, code->variants[variant], blocks, error);
    int64_t results = (int64_t)heavy->batches * heavy->m * heavy->n;
    return gpu_stream_scratch(job->stream, (size_t)(results * heavy->splits) * sizeof(float),
                              &job->arguments.memories[0], error) &&
           gpu_enqueue(job->stream, &job->arguments, code->variants[variant], blocks, error) &&
           gpu_enqueue(job->stream, &job->arguments, code->variants[HEAVY_SUM_SPLITS],
                       divide_up(results, job->arguments.launch.threads), error);
}

static bool continues(struct gpu_batch_axis outer, struct gpu_batch_axis inner)
{
    return outer.a == inner.a * inner.size && outer.b == inner.b * inner.size &&
           outer.residual == inner.residual * inner.size && outer.c == inner.c * inner.size;
}

// Lists the rows and then the batch axes, from the innermost, merging each into the one before if memory
// allows. So batches that share their weights become more rows.
static int merge_axes(const struct job *job, struct gpu_batch_axis axes[MAX_RANK])
{
    const struct heavy_step *step = job->step;
    int count = 0;
    for (int i = step->result.rank - 2; i >= 0; i--) {
        bool shares_weights = job->call->packed.memory || !count;
        struct gpu_batch_axis axis = {size_of(job, &step->result, i), stride_of(job, &step->input, i),
                                      shares_weights ? 0 : stride_of(job, &step->weights, i),
                                      stride_of(job, &step->residual, i), stride_of(job, &step->result, i)};
        if (count && axis.size == 1)
            continue;
        if (count == 1 && axes[0].size == 1 && !axis.b)
            axes[0] = axis;
        else if (count && continues(axis, axes[count - 1]))
            axes[count - 1].size *= axis.size;
        else
            axes[count++] = axis;
    }
    return count;
}

// The kernel takes a few batch axes. Any beyond them are walked here.
static bool launch_batches(struct job *job, const struct gpu_batch_axis *axes, int count, struct error *error)
{
    struct gpu_heavy *heavy = job->heavy;
    if (count <= 1 + GPU_BATCH_AXES) {
        bool launched = launch_tiles(job, error);
        heavy->first_row += heavy->batches * heavy->m;
        return launched;
    }
    const struct gpu_heavy start = *heavy;
    const struct gpu_batch_axis *axis = &axes[count - 1];
    for (int64_t i = 0; i < axis->size; i++) {
        int64_t bytes = i * (int64_t)sizeof(float);
        heavy->a_at = start.a_at + axis->a * bytes;
        heavy->b_at = start.b_at + axis->b * i * (int64_t)type_size(weight_type(job->step));
        heavy->residual_at = start.residual_at + axis->residual * bytes;
        heavy->c_at = start.c_at + axis->c * bytes;
        if (!launch_batches(job, axes, count - 1, error))
            return false;
    }
    return true;
}

// Whether the weights that a matmul decodes, or their scales, lie closer together along the depth.
static bool decodes_by_depth(const struct job *job)
{
    const struct nest_launch *weight_nest = job->step->weight_nest;
    const int64_t *dims =
        job->arguments.dims + count_nest(job->call->step->nest_count ? job->call->step->nests : NULL).dims;
    const struct stage *stage = weight_nest->nest.stages;
    for (const struct instruction *load = stage->instructions;
         load < stage->instructions + stage->instruction_count; load++)
        if (load->kind == INSTRUCTION_LOAD && amount_value(load->access.strides[1], dims) > 1)
            return true;
    return false;
}

static bool launch_matmul(struct job *job, struct error *error)
{
    const struct heavy_step *step = job->step;
    struct gpu_heavy *heavy = job->heavy;
    struct gpu_batch_axis axes[MAX_RANK] = {0};
    int count = merge_axes(job, axes);
    int64_t rows = 1, batches = 1;
    for (int i = 0; i < count; i++) {
        rows *= axes[i].size;
        if (i && i <= GPU_BATCH_AXES) {
            heavy->batch[i - 1] = axes[i];
            batches *= axes[i].size;
        }
    }
    narrow(job, rows);
    heavy->batches = narrow(job, batches);
    heavy->m = heavy->batch_rows = narrow(job, axes[0].size);
    heavy->n = narrow(job, size_of(job, &step->result, -1));
    heavy->k = narrow(job, size_of(job, &step->input, -1));
    heavy->a_row = axes[0].a;
    heavy->a_depth = stride_of(job, &step->input, -1);
    heavy->b_depth = job->call->packed.memory ? heavy->n : stride_of(job, &step->weights, -2);
    heavy->b_column = job->call->packed.memory ? 1 : stride_of(job, &step->weights, -1);
    if (step->weight_nest)
        heavy->b_column = !decodes_by_depth(job);
    heavy->residual_row = axes[0].residual;
    heavy->c_row = axes[0].c;
    return within_limit(job, error) && launch_batches(job, axes, count, error);
}

// Returns the number of taps.
static int64_t describe_windows(struct job *job)
{
    const struct heavy_step *step = job->step;
    const struct window *window = &step->shape.window;
    struct gpu_heavy *heavy = job->heavy;
    int given = step->input.rank - 2;
    int64_t pixels = size_of(job, &step->result, 0), taps = 1;
    for (int i = 0; i < WINDOW_AXES; i++) {
        int axis = i - (WINDOW_AXES - given);
        struct gpu_divisor one = divisor_of(job, 1);
        heavy->axes[i] = (struct gpu_axis){.taps = one, .output = one, .input = 1};
        if (axis < 0)
            continue;
        int64_t output = size_of(job, &step->result, 2 + axis);
        heavy->axes[i] = (struct gpu_axis){
            .input_stride = stride_of(job, &step->input, 2 + axis),
            .taps = divisor_of(job, window->kernel[i]),
            .output = divisor_of(job, output),
            .input = narrow(job, size_of(job, &step->input, 2 + axis)),
            .stride = narrow(job, window->stride[i]),
            .dilation = narrow(job, window->dilation[i]),
            .pad_before = narrow(job, job->call->dims[step->pads[axis]]),
            .pad_after = narrow(job, job->call->dims[step->pads[given + axis]]),
        };
        const struct gpu_axis *made = &heavy->axes[i];
        narrow(job, (int64_t)(made->output.value - 1) * made->stride +
                        (int64_t)(made->taps.value - 1) * made->dilation);
        pixels *= output;
        taps = narrow(job, taps * made->taps.value);
    }
    heavy->m = narrow(job, pixels);
    heavy->n = narrow(job, size_of(job, &step->result, 1));
    heavy->batches = 1;
    heavy->a_row = stride_of(job, &step->input, 0);
    heavy->a_depth = stride_of(job, &step->input, 1);
    heavy->residual_row = heavy->c_row = heavy->n;
    return taps;
}

static bool launch_windows(struct job *job, struct error *error)
{
    struct gpu_heavy *heavy = job->heavy;
    heavy->column_tiles = (int)divide_up(heavy->n, QUAD);
    int threads = narrow(job, (int64_t)heavy->m * heavy->column_tiles);
    return within_limit(job, error) &&
           gpu_enqueue(job->stream, &job->arguments, job->call->code->variants[HEAVY_WINDOWS],
                       divide_up(threads, job->arguments.launch.threads), error);
}

static bool launch_conv(struct job *job, struct error *error)
{
    const struct conv_shape *shape = &job->step->shape;
    struct gpu_heavy *heavy = job->heavy;
    int64_t taps = describe_windows(job);
    int64_t inputs = shape->input_channels / shape->groups, outputs = shape->output_channels / shape->groups;
    bool packed = job->call->packed.memory;
    heavy->group_inputs = divisor_of(job, inputs);
    heavy->group_outputs = divisor_of(job, outputs);
    heavy->k = narrow(job, taps * inputs);
    heavy->b_tap = packed ? inputs * heavy->n : 1;
    heavy->b_depth = packed ? heavy->n : taps;
    heavy->b_column = packed ? 1 : job->step->weight_nest ? 0 : heavy->k;
    if (job->call->code->variants[HEAVY_WINDOWS]) {
        narrow(job, (int64_t)heavy->k * heavy->n);
        return launch_windows(job, error);
    }
    heavy->batches = narrow(job, shape->groups);
    heavy->batch[0] = (struct gpu_batch_axis){
        .size = shape->groups, .a = inputs * heavy->a_depth, .b = outputs * heavy->b_column};
    heavy->n = heavy->batch_columns = narrow(job, outputs);
    return within_limit(job, error) && launch_tiles(job, error);
}

static int64_t pass_memory(struct job *job, int place, struct device_address address)
{
    if (address.memory)
        job->arguments.memories[STREAM_MEMORIES + place] = address.memory;
    return address.offset;
}

bool gpu_launch_heavy(struct gpu_stream *stream, const struct gpu_call *call, struct error *error)
{
    const struct heavy_step *step = &call->step->heavy;
    struct job job = {.stream = stream, .call = call, .step = step};
    for (int i = 0; i < step->result.rank; i++)
        if (size_of(&job, &step->result, i) == 0)
            return true;
    if (!gpu_gather_arguments(stream, call, call->step->nest_count ? call->step->nests : NULL, &job.arguments,
                              error))
        return false;
    job.heavy = job.arguments.head;
    *job.heavy = (struct gpu_heavy){
        .a_at = pass_memory(&job, 0, gpu_address(call, step->input.place)),
        .b_at =
            pass_memory(&job, 1, call->packed.memory ? call->packed : gpu_address(call, step->weights.place)),
        .bias_at = pass_memory(&job, 2, call->bias),
        .residual_at = pass_memory(&job, 3, gpu_address(call, step->residual.place)),
        .c_at = pass_memory(&job, 4, gpu_address(call, step->result.place)),
        .batch = {{.size = 1}, {.size = 1}, {.size = 1}},
        .has_bias = call->bias.memory != NULL,
        .has_residual = step->residual.place.buffer != NONE,
        .counts_padding = step->pooling == POOLING_AVERAGE_PADDED,
        .low = step->low,
        .high = step->high,
    };
    if (call->step->kind == STEP_MATMUL)
        return launch_matmul(&job, error);
    if (call->step->kind == STEP_CONV)
        return launch_conv(&job, error);
    describe_windows(&job);
    return launch_windows(&job, error);
}
