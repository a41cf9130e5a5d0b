// Convolution with few channels in a group, a run of neighbouring pixels and one vector of outputs at a time.
#include "kernels/spread.h"
#include "kernels/tuned/conv.h"

enum {
    TASK_FLOATS = 4096, // of output, which the hook then finds in L1
    WORK_PER_TAP = 2,   // against the GEMM's multiply-add
};

// Columns whose vectors are packed together: only broadcast ones stop at the seams of groups.
struct grouping {
    int64_t groups, columns, turns;
};

static struct grouping grouping_of(const struct conv_shape *shape, int variant)
{
    int64_t groups = variant == SLIDE_BROADCAST ? shape->groups : 1;
    return (struct grouping){groups, shape->output_channels / groups, shape->input_channels / shape->groups};
}

// ---- Weights ----

static int64_t packed_floats(const struct conv_shape *shape, struct weight_format format)
{
    struct grouping grouping = grouping_of(shape, format.variant);
    return grouping.groups * round_up(grouping.columns, tile_of(format)->lanes) * grouping.turns *
           volume(shape->window.kernel);
}

// Rotated sums move down a lane, within their group, before each turn. They are home for the last.
static void pack_vector(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    struct grouping grouping = grouping_of(packing->shape, packing->format.variant);
    int64_t lanes = packing->tile->lanes, taps = volume(packing->shape->window.kernel);
    int64_t turns = grouping.turns, vectors = divide_up(grouping.columns, lanes);
    int64_t column = index % vectors * lanes, first = index / vectors * grouping.columns + column;
    float *packed = (float *)packing->packed + index * turns * taps * lanes;
    memset(packed, 0, (size_t)(turns * taps * lanes) * sizeof(float));
    for (int64_t turn = 0; turn < turns; turn++, packed += taps * lanes) {
        for (int64_t lane = 0; lane < min_int(lanes, grouping.columns - column); lane++) {
            int64_t input = turn, output = first + lane;
            if (packing->format.variant == SLIDE_ROTATED) {
                input = lane % turns;
                output += (input + turn + 1) % turns - input;
            }
            float scale = packing->weights->scales.data ? *scales_at(packing->weights, output) : 1;
            for (int64_t tap = 0; tap < taps; tap++)
                packed[tap * lanes + lane] =
                    load_weight(packing->weights->data, (output * turns + input) * taps + tap) * scale;
        }
    }
}

static void pack(struct pool *pool, struct packing *packing)
{
    struct grouping grouping = grouping_of(packing->shape, packing->format.variant);
    run_packing(pool, packed_floats(packing->shape, packing->format),
                grouping.groups * divide_up(grouping.columns, packing->tile->lanes), pack_vector, packing);
}

// ---- Running ----

struct plan {
    const struct machine *machine;
    const struct conv *conv;
    const struct slide_kernel *kernel;
    int64_t span;                    // places of the input under a line
    int64_t grid[WINDOW_AXES], runs; // runs of pixels along each axis, and in all images
    int64_t tasks;
};

// No kernel needs more than a line for each tap, nor more places than one that goes tap by tap.
static size_t lines_bytes(const struct conv *conv)
{
    return (size_t)round_up(volume(conv->shape.window.kernel) * (int64_t)sizeof(struct slide_line), 128);
}

static size_t scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    (void)target;
    size_t places = conv->format.variant == SLIDE_DEPTHWISE
                        ? 0
                        : SLIDE_PIXELS * (size_t)volume(conv->shape.window.kernel);
    return (lines_bytes(conv) + places * STAGED_CHANNELS * sizeof(float)) * (size_t)threads;
}

static bool takes_window(const struct slide_kernel *kernel, const struct window *window)
{
    return kernel->width == 1 || (kernel->width == window->kernel[WIDTH] &&
                                  kernel->stride == window->stride[WIDTH] && window->dilation[WIDTH] == 1);
}

static const struct slide_kernel *choose_kernel(const struct target *target, const struct conv *conv)
{
    const struct slide_kernel *kernel = kernels_for(target)->slides;
    while ((int)kernel->variant != conv->format.variant || !takes_window(kernel, &conv->shape.window))
        kernel++;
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
static int64_t find_lines(const struct plan *plan, const struct cursor *pixel, struct slide_line *lines)
{
    const struct conv *conv = plan->conv;
    const struct window *window = &conv->shape.window;
    int64_t vector_bytes = plan->machine->target->lanes * (int64_t)sizeof(float), count = 0, offset;
    for (int64_t z = 0; z < window->kernel[DEPTH]; z++) {
        for (int64_t y = 0; y < window->kernel[HEIGHT]; y++) {
            if (!find_line(window, &conv->input, pixel, z, y, &offset))
                continue;
            int64_t tap = (z * window->kernel[HEIGHT] + y) * window->kernel[WIDTH];
            for (int64_t i = 0; i < window->kernel[WIDTH]; i += plan->kernel->width) {
                int64_t x = input_at(window, WIDTH, pixel->at[WIDTH], i);
                lines[count++] = (struct slide_line){offset + x * conv->input.strides[WIDTH],
                                                     (tap + i) * vector_bytes, places_inside(plan, x)};
            }
        }
    }
    return count;
}

// From the run before, for a kernel that takes whole rows of the window.
static void move_lines(const struct plan *plan, const struct cursor *pixel, struct slide_line *lines,
                       int64_t count)
{
    const struct conv *conv = plan->conv;
    unsigned inside = places_inside(plan, input_at(&conv->shape.window, WIDTH, pixel->at[WIDTH], 0));
    for (int64_t i = 0; i < count; i++) {
        lines[i].start += (int64_t)SLIDE_PIXELS * plan->kernel->stride * conv->input.strides[WIDTH];
        lines[i].inside = inside;
    }
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const struct conv *conv = plan->conv;
    const int64_t *size = conv->shape.window.output;
    char *scratch = (char *)plan->machine->scratch + scratch_bytes(NULL, conv, thread);
    struct slide_line *lines = (struct slide_line *)scratch;
    struct slide_run run = {.groups = conv->shape.groups,
                            .columns = conv->shape.output_channels,
                            .lines = lines,
                            .input = conv->input.data,
                            .step = step_between_places(plan) * conv->input.strides[WIDTH],
                            .weights = conv->packed,
                            .turns = conv->shape.input_channels / conv->shape.groups,
                            .taps = volume(conv->shape.window.kernel),
                            .staged = (float *)(scratch + lines_bytes(conv))};
    int64_t first = part_start(plan->runs, plan->tasks, index);
    struct cursor pixel = cursor_at(plan->grid, first);
    pixel.at[WIDTH] *= SLIDE_PIXELS;
    int64_t first_row = first / plan->grid[WIDTH] * size[WIDTH] + pixel.at[WIDTH], row = first_row;
    for (int64_t left = part_start(plan->runs, plan->tasks, index + 1) - first; left > 0; left--) {
        if (row > first_row && pixel.at[WIDTH] > 0 && plan->kernel->width > 1)
            move_lines(plan, &pixel, lines, run.line_count);
        else
            run.line_count = find_lines(plan, &pixel, lines);
        run.pixels = min_int(SLIDE_PIXELS, size[WIDTH] - pixel.at[WIDTH]);
        run.results = results_at(conv_results(conv), row, 0);
        plan->kernel->run(&run);
        row += run.pixels;
        cursor_advance(&pixel, size, run.pixels);
    }
    call_hook(&conv->epilogue, thread, first_row, row - first_row, 0, run.columns);
}

static void run(const struct machine *machine, const struct conv *conv)
{
    const struct conv_shape *shape = &conv->shape;
    const struct window *window = &shape->window;
    struct plan plan = {
        .machine = machine,
        .conv = conv,
        .kernel = choose_kernel(machine->target, conv),
        .grid = {window->output[DEPTH], window->output[HEIGHT],
                 divide_up(window->output[WIDTH], SLIDE_PIXELS)},
    };
    plan.span = (SLIDE_PIXELS - 1) * plan.kernel->stride + plan.kernel->width;
    plan.runs = shape->batch * volume(plan.grid);
    double work =
        (double)plan.runs * SLIDE_PIXELS * WORK_PER_TAP * (double)packed_floats(shape, conv->format);
    plan.tasks = divide_up(plan.runs, divide_up(TASK_FLOATS, SLIDE_PIXELS * shape->output_channels));
    spread(machine->pool, threads_for(machine->pool, work), plan.tasks, run_task, &plan);
}

const struct conv_algorithm conv_sliding = {packed_floats, pack, scratch_bytes, run};
