// Max and average pooling of channels-last images, a run of pixels at a time.
//
// Where windows overlap much, each column under a line of them is reduced once, and they reduce the columns.
#include "kernels/tuned/pooling.h"

#include <math.h>

#include "kernels/spread.h"

enum { TASK_READS = 32768 }; // floats

struct plan {
    const struct machine *machine;
    const struct pooling *pooling;
    bool by_columns;
    int64_t units, unit_pixels, tasks;
};

struct extent find_extent(const struct pooling *pooling, int axis, int64_t output)
{
    const struct window *window = &pooling->window;
    struct range taps = taps_inside(window, axis, output), counted = taps;
    if (pooling->kind == POOLING_AVERAGE_PADDED)
        counted = taps_between(window, axis, output, -window->pad_before[axis],
                               window->input[axis] + window->pad_after[axis]);
    int64_t first = taps.end > taps.begin ? input_at(window, axis, output, taps.begin) : 0;
    return (struct extent){taps.end - taps.begin, first * pooling->input.strides[axis],
                           (float)(counted.end - counted.begin)};
}

int64_t end_of_like_windows(const struct window *window, int axis, int64_t output, int64_t limit)
{
    int64_t room = window->input[axis] - 1 - input_at(window, axis, output, window->kernel[axis] - 1);
    if (input_at(window, axis, output, 0) < 0 || room < 0)
        return output + 1;
    return min_int(output + 1 + room / window->stride[axis], limit);
}

// The strides of an empty input are not bounded by any memory, and could overflow.
int64_t tap_stride(const struct pooling *pooling, int axis)
{
    return volume(pooling->window.input) > 0 ? pooling->window.dilation[axis] * pooling->input.strides[axis]
                                             : 0;
}

// For each result. Keeping the columns costs about two reads.
static double count_reads(const struct window *window, bool by_columns)
{
    double column = most_taps(window, DEPTH) * most_taps(window, HEIGHT), width = most_taps(window, WIDTH);
    double columns = (double)window->input[WIDTH] / (double)max_int(window->output[WIDTH], 1);
    return by_columns ? columns * (column + 2) + width : column * width;
}

static bool goes_by_columns(const struct window *window)
{
    return volume(window->input) > 0 && count_reads(window, true) < count_reads(window, false);
}

double pooling_cycles(const struct target *target, const struct pooling *nominal)
{
    enum { PIXEL_CYCLES = 12 };
    const struct window *window = &nominal->window;
    double vectors = (double)divide_up(nominal->channels, target->lanes);
    double reads = count_reads(window, goes_by_columns(window));
    // With few vectors, each tap waits for the one before.
    return (double)nominal->batch * (double)volume(window->output) *
           (PIXEL_CYCLES + reads * fmax(vectors, 2) + vectors);
}

static int64_t line_floats(const struct pooling *pooling)
{
    return round_up(pooling->window.input[WIDTH] * pooling->channels, LINE_FLOATS);
}

// Reduces the window's depth and height over the whole line, and leaves it as a window over that.
static void reduce_columns(const struct plan *plan, struct pooling_window *window, float *columns)
{
    const struct pooling *pooling = plan->pooling;
    int64_t width = pooling->window.input[WIDTH], stride = pooling->input.strides[WIDTH];
    bool is_dense = stride == pooling->channels;
    reduce_windows(kernels_for(plan->machine->target), pooling,
                   &(struct pooling_window){window->input,
                                            {1, window->counts[DEPTH], window->counts[HEIGHT]},
                                            {0, window->strides[DEPTH], window->strides[HEIGHT]},
                                            is_dense ? width * pooling->channels : pooling->channels,
                                            1,
                                            columns,
                                            {.count = 1},
                                            {is_dense ? 1 : width, stride, pooling->channels}});
    window->input = columns;
    window->counts[DEPTH] = window->counts[HEIGHT] = 1;
}

static void pool_line(const struct plan *plan, const struct cursor *pixel, int64_t row, int64_t count,
                      int thread)
{
    struct pooling pooling = *plan->pooling;
    struct extent z = find_extent(&pooling, DEPTH, pixel->at[DEPTH]);
    struct extent y = find_extent(&pooling, HEIGHT, pixel->at[HEIGHT]);
    struct pooling_window window = {.counts = {z.count, y.count},
                                    .strides = {tap_stride(&pooling, DEPTH), tap_stride(&pooling, HEIGHT)},
                                    .length = pooling.channels,
                                    .outer.count = 1};
    bool has_line = z.count > 0 && y.count > 0 && pooling.window.input[WIDTH] > 0;
    if (has_line)
        window.input = pooling.input.data + pixel->image * pooling.input.batch_stride + z.offset + y.offset;
    if (has_line && plan->by_columns) {
        reduce_columns(plan, &window, (float *)plan->machine->scratch + thread * line_floats(&pooling));
        pooling.input.strides[WIDTH] = pooling.channels;
    }
    window.strides[WIDTH] = tap_stride(&pooling, WIDTH);
    const float *line = window.input;
    const int64_t sheets = window.counts[DEPTH], first = pixel->at[WIDTH];
    for (int64_t at = first, end; at < first + count; at = end) {
        struct extent x = find_extent(&pooling, WIDTH, at);
        bool is_empty = !has_line || x.count <= 0;
        end = end_of_like_windows(&pooling.window, WIDTH, at, first + count);
        window.counts[DEPTH] = is_empty ? 0 : sheets; // or the kernel would walk the other axes
        window.counts[WIDTH] = x.count;
        window.input = is_empty ? zeros : line + x.offset;
        window.divisor = z.divisor * y.divisor * x.divisor;
        window.output = pooling.output + (row + at - first) * pooling.output_stride;
        window.inner = (struct repeat){
            end - at, is_empty ? 0 : pooling.window.stride[WIDTH] * pooling.input.strides[WIDTH],
            pooling.output_stride};
        reduce_windows(kernels_for(plan->machine->target), &pooling, &window);
    }
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const int64_t *size = plan->pooling->window.output;
    int64_t begin = part_start(plan->units, plan->tasks, index) * plan->unit_pixels;
    int64_t end = part_start(plan->units, plan->tasks, index + 1) * plan->unit_pixels;
    struct cursor pixel = cursor_at(size, begin);
    for (int64_t row = begin, count; row < end; row += count) {
        count = min_int(end - row, size[WIDTH] - pixel.at[WIDTH]);
        pool_line(plan, &pixel, row, count, thread);
        cursor_advance(&pixel, size, count);
    }
    call_hook(&plan->pooling->epilogue, thread, begin, end - begin, 0, plan->pooling->channels);
}

size_t pooling_scratch_bytes(const struct pooling *pooling, int threads)
{
    return goes_by_columns(&pooling->window) ? (size_t)(threads * line_floats(pooling)) * sizeof(float) : 0;
}

void pooling_run(const struct machine *machine, const struct pooling *pooling)
{
    const struct window *window = &pooling->window;
    int64_t pixels = pooling->batch * volume(window->output);
    if (pixels == 0 || pooling->channels == 0)
        return;
    struct plan plan = {machine, pooling, .by_columns = goes_by_columns(window)};
    plan.unit_pixels = plan.by_columns ? window->output[WIDTH] : 1;
    plan.units = pixels / plan.unit_pixels;
    double reads = (double)pixels * (double)pooling->channels * count_reads(window, plan.by_columns);
    plan.tasks = (int64_t)fmin(reads / TASK_READS + 1, (double)plan.units);
    spread(machine->pool, threads_for(machine->pool, reads * WORK_PER_READ), plan.tasks, run_task, &plan);
}
