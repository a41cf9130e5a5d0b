// Runs a chain of convolutions band by band.
//
// A task is some lines of the last result. Each link asks the one before for the lines under its next band,
// and finds them in a ring that is just long enough. So no line is computed twice, except where a thread
// starts on a task that does not follow its last.
#include "kernels/tuned/bands.h"

#include <math.h>

#include "kernels/spread.h"
#include "kernels/tuned/conv.h"

enum {
    BAND_PIXELS = 192,          // with fewer, the cost of starting a convolution showed
    TASKS_PER_THREAD = 4,       // lets a fast thread relieve a slow one
    MOST_TASK_WORK = 1 << 30,   // multiply-adds: some tens of milliseconds. A run stops only between tasks
    MOST_REPEATED_PERCENT = 25, // of the arithmetic; with more, the links run one after another
};

// The lines of a link's result that a thread holds end before `end`. Line `origin` was put first in the ring.
struct ring {
    int64_t origin, end;
};

// It starts a thread's scratch, before the rings' lines and a convolution's own scratch.
struct worker {
    _Alignas(64) int64_t image;
    struct ring rings[MAX_BANDED_CONVS];
};

struct plan {
    const struct machine *machine;
    const struct banded_convs *convs;
    int64_t band_lines[MAX_BANDED_CONVS], ring_lines[MAX_BANDED_CONVS];
    size_t ring_offsets[MAX_BANDED_CONVS], scratch_offset, thread_bytes;
    int64_t tasks; // for each image
};

static int64_t line_floats(const struct conv_shape *shape)
{
    return shape->window.output[WIDTH] * shape->output_channels;
}

static size_t padded_bytes(int64_t floats)
{
    return (size_t)round_up(floats, 2 * (int64_t)LINE_FLOATS) * sizeof(float);
}

static size_t result_bytes(const struct conv_shape *shape)
{
    return padded_bytes(shape->batch * shape->window.output[HEIGHT] * line_floats(shape));
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

// Padding included.
static int64_t lines_under(const struct window *window, int64_t lines)
{
    return (lines - 1) * window->stride[HEIGHT] + (window->kernel[HEIGHT] - 1) * window->dilation[HEIGHT] + 1;
}

static double multiply_adds(const struct conv_shape *shape, int64_t lines)
{
    int64_t depth = volume(shape->window.kernel) * (shape->input_channels / shape->groups);
    return (double)lines * (double)line_floats(shape) * (double)depth;
}

static size_t link_scratch_bytes(const struct target *target, const struct banded_convs *convs, int threads)
{
    size_t bytes = 0;
    for (int link = 0; link < convs->count; link++)
        bytes = larger(bytes, conv_scratch_bytes(target, &convs->links[link], threads));
    return bytes;
}

static struct plan plan_rings(const struct target *target, const struct banded_convs *convs)
{
    struct plan plan = {.convs = convs, .scratch_offset = sizeof(struct worker)};
    for (int link = 0; link < convs->count; link++) {
        const struct window *window = &convs->links[link].shape.window;
        plan.band_lines[link] = divide_up(BAND_PIXELS, max_int(window->output[WIDTH], 1));
        if (link == 0)
            continue;
        int64_t lines = min_int(lines_under(window, plan.band_lines[link]), window->input[HEIGHT]);
        plan.ring_lines[link - 1] = lines;
        plan.ring_offsets[link - 1] = plan.scratch_offset;
        plan.scratch_offset += padded_bytes(lines * line_floats(&convs->links[link - 1].shape));
    }
    plan.thread_bytes = plan.scratch_offset + link_scratch_bytes(target, convs, 1);
    return plan;
}

// ---- The cost model ----

// Winograd's results depend on where its tiles start.
bool bands_take(const struct conv_shape *shape, struct weight_format format)
{
    const struct window *window = &shape->window;
    return format.algorithm != CONV_WINOGRAD && window->kernel[DEPTH] == 1 && window->input[DEPTH] == 1 &&
           window->output[DEPTH] == 1;
}

bool bands_pay_after(const struct target *target, const struct conv_shape *shape)
{
    double floats =
        (double)shape->batch * (double)volume(shape->window.output) * (double)shape->output_channels;
    return floats * sizeof(float) > (double)target->l2_bytes / 2;
}

bool bands_fit(const struct target *target, const struct banded_convs *convs)
{
    size_t bytes = plan_rings(target, convs).scratch_offset;
    for (int link = 0; link < convs->count; link++)
        bytes += conv_packed_bytes(&convs->links[link].shape, convs->links[link].format);
    return bytes <= (size_t)target->l2_bytes;
}

// Each thread but the first starts inside an image, and computes again the lines that its first window shares
// with the one above.
static bool suits_bands(const struct banded_convs *convs, int threads)
{
    double all = 0, repeated = 0;
    int64_t lines = 0;
    for (int link = convs->count - 1; link >= 0; link--) {
        const struct conv_shape *shape = &convs->links[link].shape;
        if (volume(shape->window.output) == 0 || shape->output_channels == 0)
            return false;
        all += multiply_adds(shape, shape->batch * shape->window.output[HEIGHT]);
        lines = min_int(lines, shape->window.output[HEIGHT]);
        repeated += multiply_adds(shape, lines * (threads - 1));
        lines = max_int(lines_under(&shape->window, lines), 0);
    }
    const struct conv_shape *last = &convs->links[convs->count - 1].shape;
    return last->batch * last->window.output[HEIGHT] >= threads &&
           100 * repeated <= MOST_REPEATED_PERCENT * all;
}

// ---- Running ----

static struct images images_in(const float *data, const struct conv_shape *maker)
{
    return (struct images){.data = data,
                           .batch_stride = maker->window.output[HEIGHT] * line_floats(maker),
                           .strides = {0, line_floats(maker), maker->output_channels},
                           .channel_stride = 1};
}

// Some lines of a link, run as a convolution of their own.
struct band {
    block_hook *hook;
    void *hook_argument, *origin;
    int64_t first_row;
    int first_thread;
};

static void report_rows(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                        int64_t column_end)
{
    const struct band *band = argument;
    band->hook(band->hook_argument, band->first_thread + thread, band->origin, band->first_row + row_begin,
               band->first_row + row_end, column_begin, column_end);
}

static void run_link(const struct machine *machine, block_hook *hook, struct conv conv, int64_t first_row,
                     int first_thread)
{
    void *origin = displaced(conv.output, -(uintptr_t)(first_row * conv.output_stride) * sizeof(float));
    struct band band = {hook, conv.epilogue.hook_argument, origin, first_row, first_thread};
    conv.epilogue.hook = band.hook_argument ? report_rows : NULL;
    conv.epilogue.hook_argument = &band;
    conv_run(machine, &conv);
}

// Computes some lines of one image, which lie together in the link's ring.
static void run_band(const struct plan *plan, int thread, int link, struct range lines)
{
    char *memory = (char *)plan->machine->scratch + (size_t)thread * plan->thread_bytes;
    const struct worker *worker = (const struct worker *)memory;
    struct conv conv = plan->convs->links[link];
    struct window *window = &conv.shape.window;
    int64_t row = (worker->image * window->output[HEIGHT] + lines.begin) * window->output[WIDTH];
    if (link > 0) {
        conv.input =
            images_in((float *)(memory + plan->ring_offsets[link - 1]), &plan->convs->links[link - 1].shape);
        conv.input.ring_origin = worker->rings[link - 1].origin;
        conv.input.ring_lines = plan->ring_lines[link - 1];
    } else if (conv.input.data) {
        conv.input.data += worker->image * conv.input.batch_stride;
    }
    if (link + 1 < plan->convs->count) {
        int64_t place = (lines.begin - worker->rings[link].origin) % plan->ring_lines[link];
        conv.output = (float *)(memory + plan->ring_offsets[link]) + place * line_floats(&conv.shape);
        conv.output_stride = conv.shape.output_channels;
    } else {
        conv.output += row * conv.output_stride;
    }
    if (conv.residual)
        conv.residual += row * conv.residual_stride;
    if (conv.gate)
        conv.gate += worker->image * conv.gate_stride;
    conv.shape.batch = 1;
    window->output[HEIGHT] = lines.end - lines.begin;
    window->pad_before[HEIGHT] -= lines.begin * window->stride[HEIGHT];
    run_link(&(struct machine){plan->machine->target, NULL, memory + plan->scratch_offset}, plan->convs->hook,
             conv, row, thread);
}

// A task's requests move down the image, so whatever is above `wanted` is done with.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are links
static void make_lines(const struct plan *plan, struct worker *worker, int thread, int link,
                       struct range wanted)
{
    const struct window *window = &plan->convs->links[link].shape.window;
    struct ring *ring = &worker->rings[link];
    if (wanted.begin >= ring->end)
        *ring = (struct ring){wanted.begin, wanted.begin};
    while (ring->end < wanted.end) {
        int64_t count = min_int(wanted.end - ring->end, plan->band_lines[link]),
                size = plan->ring_lines[link];
        if (size)
            count = min_int(count, size - (ring->end - ring->origin) % size);
        int64_t top = input_at(window, HEIGHT, ring->end, 0);
        struct range under = {max_int(top, 0),
                              min_int(top + lines_under(window, count), window->input[HEIGHT])};
        if (link > 0 && under.begin < under.end)
            make_lines(plan, worker, thread, link - 1, under);
        run_band(plan, thread, link, (struct range){ring->end, ring->end + count});
        ring->end += count;
    }
}

static struct worker *worker_of(const struct plan *plan, int thread)
{
    return (struct worker *)((char *)plan->machine->scratch + (size_t)thread * plan->thread_bytes);
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    int last = plan->convs->count - 1;
    int64_t height = plan->convs->links[last].shape.window.output[HEIGHT];
    int64_t image = index / plan->tasks, part = index % plan->tasks;
    struct range lines = {part_start(height, plan->tasks, part), part_start(height, plan->tasks, part + 1)};
    struct worker *worker = worker_of(plan, thread);
    if (worker->image != image || worker->rings[last].end != lines.begin)
        *worker = (struct worker){.image = image};
    make_lines(plan, worker, thread, last, lines);
}

static size_t largest_result_bytes(const struct banded_convs *convs)
{
    size_t bytes = 0;
    for (int link = 0; link + 1 < convs->count; link++)
        bytes = larger(bytes, result_bytes(&convs->links[link].shape));
    return bytes;
}

// The results alternate between two places at the start of the scratch.
static void run_whole(const struct machine *machine, const struct banded_convs *convs)
{
    size_t bytes = largest_result_bytes(convs);
    char *memory = machine->scratch;
    for (int link = 0; link < convs->count; link++) {
        struct conv conv = convs->links[link];
        if (link > 0)
            conv.input = images_in((float *)(memory + (link - 1) % 2 * bytes), &convs->links[link - 1].shape);
        if (link + 1 < convs->count) {
            conv.output = (float *)(memory + link % 2 * bytes);
            conv.output_stride = conv.shape.output_channels;
        }
        run_link(&(struct machine){machine->target, machine->pool, memory + 2 * bytes}, convs->hook, conv, 0,
                 0);
    }
}

size_t bands_scratch_bytes(const struct target *target, const struct banded_convs *convs, int threads)
{
    if (suits_bands(convs, threads))
        return plan_rings(target, convs).thread_bytes * (size_t)threads;
    return 2 * largest_result_bytes(convs) + link_scratch_bytes(target, convs, threads);
}

static int64_t tasks_for_each_image(const struct banded_convs *convs, int threads)
{
    double work = 0;
    for (int link = 0; link < convs->count; link++)
        work += multiply_adds(&convs->links[link].shape, convs->links[link].shape.window.output[HEIGHT]);
    const struct conv_shape *last = &convs->links[convs->count - 1].shape;
    int64_t height = last->window.output[HEIGHT];
    int64_t tasks = threads > 1 ? divide_up((int64_t)threads * TASKS_PER_THREAD, last->batch) : 1;
    return min_int(max_int(tasks, (int64_t)fmin(work / MOST_TASK_WORK, (double)height)), height);
}

void bands_run(const struct machine *machine, const struct banded_convs *convs)
{
    int threads = pool_threads(machine->pool);
    if (!suits_bands(convs, threads)) {
        run_whole(machine, convs);
        return;
    }
    const struct conv_shape *last = &convs->links[convs->count - 1].shape;
    struct plan plan = plan_rings(machine->target, convs);
    plan.machine = machine;
    plan.tasks = tasks_for_each_image(convs, threads);
    for (int thread = 0; thread < threads; thread++)
        *worker_of(&plan, thread) = (struct worker){0};
    pool_run(machine->pool, last->batch * plan.tasks, run_task, &plan);
}
