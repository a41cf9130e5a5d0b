// Depthwise convolution, a few neighbouring pixels at a time. The weights are packed as [tap][channel].
#include "cpu/conv.h"
#include "cpu/pack.h"
#include "cpu/spread.h"

enum {
    TASK_FLOATS = 4096, // of output, which the hook then finds in L1
    WORK_PER_TAP = 3,   // against the GEMM's multiply-add
};

struct plan {
    const struct machine *machine;
    const struct conv *conv;
    const struct depthwise_kernel *kernel;
    int64_t span;                    // pointers in a line of the kernel's table
    int64_t grid[WINDOW_AXES], runs; // runs of pixels along each axis, and in all images
    int64_t tasks;
};

static int64_t weight_stride(const struct target *target, const struct conv_shape *shape)
{
    return round_up(shape->groups, target->tile_columns);
}

static int64_t packed_floats(const struct target *target, const struct conv_shape *shape, int variant)
{
    (void)variant;
    return volume(shape->window.kernel) * weight_stride(target, shape);
}

static void pack(struct pool *pool, struct conv_packing *packing)
{
    (void)pool;
    int64_t taps = volume(packing->shape->window.kernel);
    for (int64_t tap = 0; tap < taps; tap++) {
        struct unpacked row = {
            weights_at(packing->weights, tap), 1, packing->shape->groups, 0, taps, packing->scale};
        pack_panels(packing->target, &row,
                    packing->packed + tap * weight_stride(packing->target, packing->shape),
                    packing->target->tile_columns);
    }
}

// No kernel needs more than a run's pointers and one to the weights for each tap.
static size_t scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    (void)target;
    int64_t pointers = volume(conv->shape.window.kernel) * (DEPTHWISE_PIXELS + 1);
    return (size_t)(round_up(pointers * (int64_t)sizeof(float *), 128) * threads);
}

static const struct depthwise_kernel *choose_kernel(const struct kernels *kernels,
                                                    const struct window *window)
{
    const struct depthwise_kernel *kernel = kernels->depthwise;
    for (int i = 0; i < DEPTHWISE_KERNELS - 1; i++, kernel++)
        if (kernel->width == window->kernel[WIDTH] && kernel->stride == window->stride[WIDTH] &&
            window->dilation[WIDTH] == 1)
            break;
    return kernel;
}

static void point_along_line(const struct plan *plan, const float *line, int64_t x, const float **inputs)
{
    const struct window *window = &plan->conv->shape.window;
    int64_t step = plan->kernel->width > 1 ? 1 : window->stride[WIDTH];
    int64_t stride = plan->conv->input.strides[WIDTH], span = plan->span;
    if (x >= 0 && x + (span - 1) * step < window->input[WIDTH]) {
        for (int64_t i = 0; i < span; i++)
            inputs[i] = line + (x + i * step) * stride;
        return;
    }
    for (int64_t i = 0; i < span; i++, x += step)
        inputs[i] = is_inside(window, WIDTH, x) ? line + x * stride : zeros;
}

// Leaves out the lines that are all padding. Returns how many remain.
static int64_t find_lines(const struct plan *plan, const struct cursor *pixel, int64_t channel,
                          const float **inputs, const float **weights)
{
    const struct conv *conv = plan->conv;
    const struct window *window = &conv->shape.window;
    int64_t stride = weight_stride(plan->machine->target, &conv->shape), lines = 0, offset;
    for (int64_t z = 0; z < window->kernel[DEPTH]; z++) {
        for (int64_t y = 0; y < window->kernel[HEIGHT]; y++) {
            if (window->input[WIDTH] == 0 || !find_line(window, &conv->input, pixel, z, y, &offset))
                continue;
            int64_t tap = (z * window->kernel[HEIGHT] + y) * window->kernel[WIDTH];
            for (int64_t x = 0; x < window->kernel[WIDTH]; x += plan->kernel->width, lines++) {
                weights[lines] = conv->packed + (tap + x) * stride + channel;
                point_along_line(plan, conv->input.data + offset + channel,
                                 input_at(window, WIDTH, pixel->at[WIDTH], x), inputs + lines * plan->span);
            }
        }
    }
    return lines;
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const struct conv *conv = plan->conv;
    const int64_t *size = conv->shape.window.output;
    const float **weights =
        (const float **)((char *)plan->machine->scratch + scratch_bytes(NULL, conv, thread));
    const float **inputs = weights + volume(conv->shape.window.kernel);
    struct depthwise_run run = {.inputs = inputs,
                                .weights = weights,
                                .weight_stride = weight_stride(plan->machine->target, &conv->shape)};
    int64_t first = part_start(plan->runs, plan->tasks, index), channels = conv->shape.groups;
    struct cursor pixel = cursor_at(plan->grid, first);
    pixel.at[WIDTH] *= DEPTHWISE_PIXELS;
    int64_t first_row = first / plan->grid[WIDTH] * size[WIDTH] + pixel.at[WIDTH], row = first_row;
    for (int64_t left = part_start(plan->runs, plan->tasks, index + 1) - first; left > 0; left--) {
        run.pixels = min_int(DEPTHWISE_PIXELS, size[WIDTH] - pixel.at[WIDTH]);
        for (int64_t channel = 0; channel < channels; channel += ZEROS) {
            run.channels = min_int(ZEROS, channels - channel);
            run.lines = find_lines(plan, &pixel, channel, inputs, weights);
            run.results = results_at(conv_results(conv), row, channel);
            plan->kernel->run(&run);
        }
        row += run.pixels;
        cursor_advance(&pixel, size, run.pixels);
    }
    call_hook(&conv->epilogue, thread, first_row, row - first_row, 0, channels);
}

static void run(const struct machine *machine, const struct conv *conv)
{
    const struct window *window = &conv->shape.window;
    struct plan plan = {
        .machine = machine,
        .conv = conv,
        .kernel = choose_kernel(kernels_for(machine->target), window),
        .grid = {window->output[DEPTH], window->output[HEIGHT],
                 divide_up(window->output[WIDTH], DEPTHWISE_PIXELS)},
    };
    plan.span = (DEPTHWISE_PIXELS - 1) * plan.kernel->stride + plan.kernel->width;
    plan.runs = conv->shape.batch * volume(plan.grid);
    int64_t run_floats = DEPTHWISE_PIXELS * conv->shape.groups;
    plan.tasks = divide_up(plan.runs, divide_up(TASK_FLOATS, run_floats));
    double work = (double)plan.runs * (double)run_floats * (double)volume(window->kernel) * WORK_PER_TAP;
    spread(machine->pool, threads_for(machine->pool, work), plan.tasks, run_task, &plan);
}

const struct conv_algorithm conv_depthwise = {packed_floats, pack, scratch_bytes, run};
