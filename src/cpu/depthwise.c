// Depthwise convolution, a few neighbouring pixels at a time. The weights are packed as a matrix with a row
// for each tap.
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
    int64_t span;                    // places of the input under a line
    int64_t grid[WINDOW_AXES], runs; // runs of pixels along each axis, and in all images
    int64_t tasks;
};

static int64_t packed_floats(const struct target *target, const struct conv_shape *shape, int variant)
{
    (void)variant;
    return volume(shape->window.kernel) * round_up(shape->groups, target->tile_columns);
}

static void pack(struct pool *pool, struct conv_packing *packing)
{
    (void)pool;
    int64_t taps = volume(packing->shape->window.kernel);
    struct unpacked source = {packing->weights, taps, packing->shape->groups, 1, taps, packing->scale};
    pack_panels(packing->target, &source, packing->packed, taps * packing->target->tile_columns);
}

// No kernel needs more than a line for each tap.
static size_t scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    (void)target;
    int64_t bytes = volume(conv->shape.window.kernel) * (int64_t)sizeof(struct depthwise_line);
    return (size_t)(round_up(bytes, 128) * threads);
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

static int64_t step_between_places(const struct plan *plan)
{
    return plan->kernel->width > 1 ? 1 : plan->conv->shape.window.stride[WIDTH];
}

static unsigned places_inside(const struct plan *plan, int64_t x)
{
    const struct window *window = &plan->conv->shape.window;
    int64_t step = step_between_places(plan);
    if (step == 1) {
        int64_t begin = min_int(max_int(-x, 0), plan->span);
        int64_t end = min_int(max_int(window->input[WIDTH] - x, begin), plan->span);
        return (1U << end) - (1U << begin);
    }
    unsigned inside = 0;
    for (int64_t place = 0; place < plan->span; place++)
        inside |= (unsigned)is_inside(window, WIDTH, x + place * step) << place;
    return inside;
}

// Leaves out the rows that are all padding. Returns how many lines remain.
static int64_t find_lines(const struct plan *plan, const struct cursor *pixel, struct depthwise_line *lines)
{
    const struct conv *conv = plan->conv;
    const struct window *window = &conv->shape.window;
    int64_t count = 0, offset;
    for (int64_t z = 0; z < window->kernel[DEPTH]; z++) {
        for (int64_t y = 0; y < window->kernel[HEIGHT]; y++) {
            if (!find_line(window, &conv->input, pixel, z, y, &offset))
                continue;
            int64_t tap = (z * window->kernel[HEIGHT] + y) * window->kernel[WIDTH];
            for (int64_t i = 0; i < window->kernel[WIDTH]; i += plan->kernel->width) {
                int64_t x = input_at(window, WIDTH, pixel->at[WIDTH], i);
                lines[count++] = (struct depthwise_line){offset + x * conv->input.strides[WIDTH], tap + i,
                                                         places_inside(plan, x)};
            }
        }
    }
    return count;
}

// From the run before, for a kernel that takes whole rows of the window.
static void move_lines(const struct plan *plan, const struct cursor *pixel, struct depthwise_line *lines,
                       int64_t count)
{
    const struct conv *conv = plan->conv;
    unsigned inside = places_inside(plan, input_at(&conv->shape.window, WIDTH, pixel->at[WIDTH], 0));
    for (int64_t i = 0; i < count; i++) {
        lines[i].start += (int64_t)DEPTHWISE_PIXELS * plan->kernel->stride * conv->input.strides[WIDTH];
        lines[i].inside = inside;
    }
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const struct conv *conv = plan->conv;
    const int64_t *size = conv->shape.window.output;
    struct depthwise_line *lines =
        (struct depthwise_line *)((char *)plan->machine->scratch + scratch_bytes(NULL, conv, thread));
    struct depthwise_run run = {.channels = conv->shape.groups,
                                .lines = lines,
                                .input = conv->input.data,
                                .step = step_between_places(plan) * conv->input.strides[WIDTH],
                                .weights = conv->packed,
                                .taps = volume(conv->shape.window.kernel)};
    int64_t first = part_start(plan->runs, plan->tasks, index);
    struct cursor pixel = cursor_at(plan->grid, first);
    pixel.at[WIDTH] *= DEPTHWISE_PIXELS;
    int64_t first_row = first / plan->grid[WIDTH] * size[WIDTH] + pixel.at[WIDTH], row = first_row;
    for (int64_t left = part_start(plan->runs, plan->tasks, index + 1) - first; left > 0; left--) {
        if (row > first_row && pixel.at[WIDTH] > 0 && plan->kernel->width > 1)
            move_lines(plan, &pixel, lines, run.line_count);
        else
            run.line_count = find_lines(plan, &pixel, lines);
        run.pixels = min_int(DEPTHWISE_PIXELS, size[WIDTH] - pixel.at[WIDTH]);
        run.results = results_at(conv_results(conv), row, 0);
        plan->kernel->run(&run);
        row += run.pixels;
        cursor_advance(&pixel, size, run.pixels);
    }
    call_hook(&conv->epilogue, thread, first_row, row - first_row, 0, run.channels);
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
