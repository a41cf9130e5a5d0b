// Max and average pooling, a pixel at a time.
#include "kernels/spread.h"
#include "kernels/tuned/kernels.h"
#include "kernels/tuned/window.h"

enum {
    TASK_READS = 32768, // floats
    WORK_PER_READ = 4,  // against the GEMM's multiply-add
};

struct plan {
    const struct pooling *pooling;
    void (*reduce)(const struct pooling_window *window);
    int64_t pixels, tasks;
};

// One axis of a window, cut to the input.
struct extent {
    int64_t count, offset;
    float divisor;
};

static inline struct extent find_extent(const struct pooling *pooling, int axis, int64_t output)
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

static void pool_line(const struct plan *plan, const struct cursor *pixel, int64_t row, int64_t count)
{
    const struct pooling *pooling = plan->pooling;
    struct extent z = find_extent(pooling, DEPTH, pixel->at[DEPTH]);
    struct extent y = find_extent(pooling, HEIGHT, pixel->at[HEIGHT]);
    struct pooling_window window = {.counts[HEIGHT] = y.count, .channels = pooling->channels};
    // The strides of an empty input are not bounded by any memory, and could overflow.
    for (int axis = 0; axis < WINDOW_AXES && volume(pooling->window.input) > 0; axis++)
        window.strides[axis] = pooling->window.dilation[axis] * pooling->input.strides[axis];
    int64_t line = pixel->image * pooling->input.batch_stride + z.offset + y.offset;
    for (int64_t i = 0; i < count; i++) {
        struct extent x = find_extent(pooling, WIDTH, pixel->at[WIDTH] + i);
        bool is_empty = z.count <= 0 || y.count <= 0 || x.count <= 0;
        window.counts[DEPTH] = is_empty ? 0 : z.count; // or the kernel would walk the other axes
        window.counts[WIDTH] = x.count;
        window.input = !is_empty ? pooling->input.data + line + x.offset : NULL;
        window.divisor = z.divisor * y.divisor * x.divisor;
        window.output = pooling->output + (row + i) * pooling->output_stride;
        plan->reduce(&window);
    }
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const int64_t *size = plan->pooling->window.output;
    int64_t begin = part_start(plan->pixels, plan->tasks, index);
    int64_t end = part_start(plan->pixels, plan->tasks, index + 1);
    struct cursor pixel = cursor_at(size, begin);
    for (int64_t row = begin, count; row < end; row += count) {
        count = min_int(end - row, size[WIDTH] - pixel.at[WIDTH]);
        pool_line(plan, &pixel, row, count);
        cursor_advance(&pixel, size, count);
    }
    call_hook(&plan->pooling->epilogue, thread, begin, end - begin, 0, plan->pooling->channels);
}

void pooling_run(const struct machine *machine, const struct pooling *pooling)
{
    const struct kernels *kernels = kernels_for(machine->target);
    struct plan plan = {
        .pooling = pooling,
        .reduce = pooling->kind == POOLING_MAX ? kernels->pool_max : kernels->pool_average,
        .pixels = pooling->batch * volume(pooling->window.output),
    };
    if (plan.pixels == 0 || pooling->channels == 0)
        return;
    double reads = (double)pooling->channels;
    for (int axis = 0; axis < WINDOW_AXES; axis++)
        reads *= (double)max_int(min_int(pooling->window.kernel[axis], pooling->window.input[axis]), 1);
    plan.tasks = divide_up(plan.pixels, (int64_t)(TASK_READS / reads) + 1);
    int threads = threads_for(machine->pool, reads * (double)plan.pixels * WORK_PER_READ);
    spread(machine->pool, threads, plan.tasks, run_task, &plan);
}
