// Max and average pooling of channels-first images, with vectors along the width.
//
// A block goes through three passes in L1. The first reduces the depth and the height, into lines that hold
// their padding. The second reduces the width at every position of those lines, as one long run. The third
// picks the positions where windows start.
#include <math.h>

#include "kernels/tuned/pack.h"
#include "kernels/tuned/planar.h"
#include "kernels/tuned/pooling.h"

enum { BLOCK_FLOATS = 4096, MOST_SPAN = 1 << 14 };

struct plan {
    const struct machine *machine;
    const struct kernels *kernels;
    const struct pooling *pooling;
    int64_t span;                          // of a window's width
    int64_t planes, lines, columns, pitch; // of a block
    int64_t grid[WINDOW_AXES];
};

static struct plan plan_blocks(const struct pooling *pooling)
{
    const struct window *window = &pooling->window;
    struct plan plan = {.pooling = pooling,
                        .span = (window->kernel[WIDTH] - 1) * window->dilation[WIDTH] + 1};
    plan.columns = even_size(window->output[WIDTH], BLOCK_FLOATS / window->stride[WIDTH]);
    plan.pitch = (plan.columns - 1) * window->stride[WIDTH] + plan.span;
    plan.lines = even_size(window->output[HEIGHT], BLOCK_FLOATS / plan.pitch);
    plan.planes = even_size(pooling->batch * pooling->channels, BLOCK_FLOATS / (plan.lines * plan.pitch));
    plan.grid[DEPTH] = window->output[DEPTH];
    plan.grid[HEIGHT] = divide_up(window->output[HEIGHT], plan.lines);
    plan.grid[WIDTH] = divide_up(window->output[WIDTH], plan.columns);
    return plan;
}

static bool has_results(const struct pooling *pooling)
{
    return pooling->batch > 0 && pooling->channels > 0 && volume(pooling->window.output) > 0;
}

static double count_lines(const struct plan *plan)
{
    const struct pooling *pooling = plan->pooling;
    return (double)pooling->batch * (double)pooling->channels * (double)plan->grid[DEPTH] *
           (double)pooling->window.output[HEIGHT] * (double)plan->grid[WIDTH];
}

static double count_reads(const struct window *window)
{
    return most_taps(window, DEPTH) * most_taps(window, HEIGHT) + (double)window->kernel[WIDTH];
}

double planar_pooling_cycles(const struct target *target, const struct pooling *nominal)
{
    enum { LINE_CYCLES = 16 };
    if (!has_results(nominal))
        return INFINITY;
    struct plan plan = plan_blocks(nominal);
    if (plan.span > MOST_SPAN)
        return INFINITY;
    double vectors = (double)divide_up(plan.pitch, target->lanes);
    return count_lines(&plan) * (LINE_CYCLES + vectors * (1.3 * count_reads(&nominal->window) + 2) +
                                 line_cycles(target, plan.columns, nominal->window.stride[WIDTH]));
}

static int64_t line_floats(const struct plan *plan)
{
    return round_up(plan->planes * plan->lines * plan->pitch, LINE_FLOATS);
}

// A thread has the lines, and a divisor for each column.
static int64_t thread_floats(const struct plan *plan)
{
    return line_floats(plan) + round_up(plan->columns, LINE_FLOATS);
}

// A window of no taps gives what changes no result.
static void fill_with_padding(const struct plan *plan, float *lines, int64_t length)
{
    reduce_windows(plan->kernels, plan->pooling,
                   &(struct pooling_window){zeros, .length = length, .divisor = 1, .output = lines,
                                            .outer.count = 1, .inner.count = 1});
}

static void reduce_down(const struct plan *plan, const struct plane_block *block, struct extent z,
                        float *lines)
{
    const struct pooling *pooling = plan->pooling;
    const struct window *window = &pooling->window;
    int64_t left = input_at(window, WIDTH, block->columns.begin, 0),
            plane_floats = range_size(block->lines) * plan->pitch;
    struct range inside = {max_int(left, 0), min_int(left + plan->pitch, window->input[WIDTH])};
    if (range_size(inside) < plan->pitch || z.count <= 0)
        fill_with_padding(plan, lines, range_size(block->planes) * plane_floats);
    if (range_size(inside) <= 0 || z.count <= 0)
        return;
    int64_t plane_stride = volume(window->input);
    for (int64_t line = block->lines.begin, end; line < block->lines.end; line = end) {
        struct extent y = find_extent(pooling, HEIGHT, line);
        end = end_of_like_windows(window, HEIGHT, line, block->lines.end);
        int64_t offset = block->planes.begin * plane_stride + z.offset + y.offset + inside.begin;
        reduce_windows(plan->kernels, pooling,
                       &(struct pooling_window){
                           y.count > 0 ? pooling->input.data + offset : zeros,
                           {1, z.count, y.count},
                           {0, tap_stride(pooling, DEPTH), tap_stride(pooling, HEIGHT)},
                           range_size(inside),
                           1,
                           lines + (line - block->lines.begin) * plan->pitch + inside.begin - left,
                           {range_size(block->planes), y.count > 0 ? plane_stride : 0, plane_floats},
                           {end - line, window->stride[HEIGHT] * window->input[WIDTH], plan->pitch}});
    }
}

static void reduce_across(const struct plan *plan, const struct plane_block *block, float *lines)
{
    const struct window *window = &plan->pooling->window;
    int64_t length = range_size(block->planes) * range_size(block->lines) * plan->pitch - plan->span + 1;
    reduce_windows(plan->kernels, plan->pooling,
                   &(struct pooling_window){lines,
                                            {1, 1, window->kernel[WIDTH]},
                                            {0, 0, window->dilation[WIDTH]},
                                            length,
                                            1,
                                            lines,
                                            {.count = 1},
                                            {.count = 1}});
}

static void find_divisors(const struct pooling *pooling, struct range columns, float *divisors)
{
    for (int64_t column = columns.begin, end; column < columns.end; column = end) {
        float divisor = find_extent(pooling, WIDTH, column).divisor;
        end = end_of_like_windows(&pooling->window, WIDTH, column, columns.end);
        for (; column + QUAD <= end; column += QUAD)
            store_quad(divisors + column - columns.begin, (quad){divisor, divisor, divisor, divisor});
        for (; column < end; column++)
            divisors[column - columns.begin] = divisor;
    }
}

static void pick_results(const struct plan *plan, const struct plane_block *block, struct extent z,
                         float *reduced)
{
    const struct pooling *pooling = plan->pooling;
    const struct window *window = &pooling->window;
    struct lines lines = {
        .input = reduced,
        .output = pooling->output + block_offset(window, block),
        .length = range_size(block->columns),
        .step = window->stride[WIDTH],
        .planes = {range_size(block->planes), range_size(block->lines) * plan->pitch, volume(window->output)},
        .lines = {range_size(block->lines), plan->pitch, window->output[WIDTH]},
    };
    if (pooling->kind == POOLING_MAX || lines.step > 1) {
        plan->kernels->copy_lines(&lines);
        lines.input = lines.output;
        lines.planes.input = lines.planes.output;
        lines.lines.input = lines.lines.output;
    }
    if (pooling->kind == POOLING_MAX)
        return;
    float *divisors = reduced + line_floats(plan);
    find_divisors(pooling, block->columns, divisors);
    for (int64_t line = block->lines.begin; line < block->lines.end;) {
        struct lines some = lines;
        some.input += (line - block->lines.begin) * lines.lines.input;
        some.output += (line - block->lines.begin) * lines.lines.output;
        some.lines.count = end_of_like_windows(window, HEIGHT, line, block->lines.end) - line;
        plan->kernels->divide_lines(&some, divisors, z.divisor * find_extent(pooling, HEIGHT, line).divisor);
        line += some.lines.count;
    }
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    const struct pooling *pooling = plan->pooling;
    const int64_t *size = pooling->window.output;
    struct cursor at = cursor_at(plan->grid, index);
    struct plane_block block = {range_at(pooling->batch * pooling->channels, plan->planes, at.image),
                                range_at(size[HEIGHT], plan->lines, at.at[HEIGHT]),
                                range_at(size[WIDTH], plan->columns, at.at[WIDTH]), at.at[DEPTH]};
    float *lines = (float *)plan->machine->scratch + thread * thread_floats(plan);
    struct extent z = find_extent(pooling, DEPTH, block.z);
    reduce_down(plan, &block, z, lines);
    reduce_across(plan, &block, lines);
    pick_results(plan, &block, z, lines);
    report_block(&pooling->epilogue, thread, &pooling->window, &block);
}

size_t planar_pooling_scratch_bytes(const struct pooling *pooling, int threads)
{
    if (!has_results(pooling))
        return 0;
    struct plan plan = plan_blocks(pooling);
    return (size_t)(threads * thread_floats(&plan)) * sizeof(float);
}

void planar_pooling_run(const struct machine *machine, const struct pooling *pooling)
{
    if (!has_results(pooling))
        return;
    struct plan plan = plan_blocks(pooling);
    plan.machine = machine;
    plan.kernels = kernels_for(machine->target);
    double work = count_lines(&plan) * (double)plan.pitch * count_reads(&pooling->window) * WORK_PER_READ;
    spread(machine->pool, threads_for(machine->pool, work),
           divide_up(pooling->batch * pooling->channels, plan.planes) * volume(plan.grid), run_task, &plan);
}
