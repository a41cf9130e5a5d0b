// Convolution that gives channels-first images. Its vectors lie along the width, so it needs no more than one
// channel to fill them.
//
// The input under a block of results is copied into planes that hold their padding, one for each channel, tap
// of the depth and phase of the strides. There a tap is a fixed offset from a result's position, and the
// block's lines are one long run. Its positions between the lines are computed too, and thrown away.
#include <math.h>

#include "kernels/cancel.h"
#include "kernels/tuned/conv.h"
#include "kernels/tuned/planar.h"

enum {
    SUM_FLOATS = 6144, // of a block, for the filters that are taken together; they should stay in L1
    LEAST_POSITIONS = 128,
    MOST_POSITIONS = 3072,
    MOST_STAGED_FLOATS = 1 << 23,
    MOST_OVERSIZE = 8, // of a block whose windows reach far down, and which then lives in L2
    HEIGHTS_TRIED = 8,
    TASK_WORK = 100000,
    TASKS_PER_THREAD = 4, // from here on, they need not divide evenly
};

struct staged_axis {
    struct phases phases;
    int64_t count; // of the phases that taps fall into
    int64_t reach; // of a window, past its first place in a phase
};

struct plan {
    const struct machine *machine;
    const struct kernels *kernels;
    const struct conv *conv;
    int64_t inputs, outputs, depth; // of a group
    struct staged_axis along[WINDOW_AXES];
    int64_t planes, most_positions;
    int64_t groups, lines, columns, pitch;    // of a block
    int64_t plane_floats, sums_stride, slack; // the last is read past the planes
    bool by_columns;
    double arithmetic; // cycles, for one sheet of one group
    int64_t grid[WINDOW_AXES], group_parts, filter_parts, units, tasks;
};

// A thread's scratch: the staged planes, and then the sums.
struct workspace {
    int64_t place; // of the last block in its plane, or -1
    _Alignas(64) float floats[];
};

// ---- Weights stay as they are ----

static int64_t packed_floats(const struct conv_shape *shape, struct weight_format format)
{
    (void)format;
    return shape->output_channels * (shape->input_channels / shape->groups) * volume(shape->window.kernel);
}

static void pack_filter(void *argument, int64_t filter, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    int64_t depth = packed_floats(packing->shape, packing->format) / packing->shape->output_channels;
    float scale = packing->weights->scales.data ? *scales_at(packing->weights, filter) : 1;
    for (int64_t i = filter * depth; i < (filter + 1) * depth; i++)
        ((float *)packing->packed)[i] = load_weight(packing->weights->data, i) * scale;
}

static void pack(struct pool *pool, struct packing *packing)
{
    run_packing(pool, packed_floats(packing->shape, packing->format), packing->shape->output_channels,
                pack_filter, packing);
}

// ---- Blocks ----

// What does not depend on the images' sizes.
static struct plan plan_planes(const struct target *target, const struct conv_shape *shape)
{
    const struct window *window = &shape->window;
    struct plan plan = {.inputs = shape->input_channels / shape->groups,
                        .outputs = shape->output_channels / shape->groups};
    plan.depth = plan.inputs * volume(window->kernel);
    plan.planes = plan.inputs * window->kernel[DEPTH];
    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        struct phases phases = phases_of(window, axis);
        plan.along[axis] = (struct staged_axis){phases, min_int(window->kernel[axis], phases.period),
                                                (window->kernel[axis] - 1) / phases.period * phases.skip};
        plan.planes *= plan.along[axis].count;
    }
    int64_t fitting = target->l2_bytes / 4 / (int64_t)sizeof(float) / max_int(plan.planes, 1);
    fitting = min_int(fitting, SUM_FLOATS / min_int(plan.outputs, PLANAR_FILTERS));
    plan.most_positions =
        min_int(max_int(fitting, LEAST_POSITIONS), MOST_POSITIONS) / PLANAR_RUN * PLANAR_RUN;
    return plan;
}

// As they are computed, in whole tiles.
static int64_t positions_of(const struct target *target, const struct plan *plan, int64_t lines,
                            int64_t columns)
{
    return lines ? round_up((lines - 1) * plan->pitch + columns, 4 * (int64_t)target->lanes) : 0;
}

static int64_t positions_down(const struct target *target, const struct plan *plan, int64_t height,
                              int64_t lines, int64_t columns)
{
    return height / lines * positions_of(target, plan, lines, columns) +
           positions_of(target, plan, height % lines, columns);
}

// A vector that lies across two cache lines takes longer to load than two filters take to use it.
#define LOAD_CYCLES 1.35
#define FMA_CYCLES 0.55
enum { TILE_STEPS = 3 }; // that starting and storing a tile are worth

static double cycles_in_runs(const struct target *target, const struct window *window,
                             const struct plan *plan)
{
    int64_t height = window->output[HEIGHT], width = window->output[WIDTH];
    int64_t positions =
        width / plan->columns * positions_down(target, plan, height, plan->lines, plan->columns);
    if (width % plan->columns)
        positions += positions_down(target, plan, height, plan->lines, width % plan->columns);
    double step = fmax(FMA_CYCLES * (double)plan->outputs, LOAD_CYCLES + 0.1 * (double)(plan->outputs - 1));
    return (double)positions / target->lanes * (double)(plan->depth + TILE_STEPS) * step;
}

static void consider_columns(const struct target *target, const struct window *window, struct plan *plan)
{
    const struct staged_axis *down = &plan->along[HEIGHT];
    int64_t skip = down->phases.skip, band = PLANAR_LINES * skip, height = window->output[HEIGHT];
    if (plan->outputs > 1 || band * plan->pitch > MOST_OVERSIZE * plan->most_positions ||
        (skip > 1 && plan->pitch < target->lanes))
        return;
    int64_t tiles = height / band * skip + min_int(height % band, skip);
    double loads = 1 + (PLANAR_LINES - 1) * (double)down->count / (double)window->kernel[HEIGHT]; // for a tap
    double cycles = (double)tiles * (double)divide_up(window->output[WIDTH], target->lanes) *
                    (double)(plan->depth + TILE_STEPS) *
                    fmax(LOAD_CYCLES * loads, FMA_CYCLES * (PLANAR_LINES + 1));
    if (cycles >= plan->arithmetic)
        return;
    plan->by_columns = true;
    plan->arithmetic = cycles;
    plan->lines = min_int(band * even_size(divide_up(height, band), plan->lines / band), height);
}

static void plan_blocks(const struct target *target, const struct conv_shape *shape, struct plan *plan)
{
    const struct window *window = &shape->window;
    int64_t height = window->output[HEIGHT], width = window->output[WIDTH], reach = plan->along[WIDTH].reach;
    plan->columns = min_int(round_up(even_size(width, plan->most_positions), PLANAR_RUN), width);
    int64_t shared = 0; // padding that ends one line and starts the next
    if (plan->columns == width && window->stride[WIDTH] == 1) {
        int64_t before = window->pad_before[WIDTH];
        shared = max_int(min_int(min_int(before, reach), width + reach - before - window->input[WIDTH]), 0);
    }
    plan->pitch = plan->columns + reach - shared;
    // The lines that neighbouring blocks share are staged for each.
    int64_t tall = min_int(2 * plan->along[HEIGHT].reach,
                           MOST_OVERSIZE * plan->most_positions / plan->pitch / plan->planes);
    int64_t most = plan->lines = even_size(height, max_int(plan->most_positions / plan->pitch, tall));
    for (int64_t lines = most - 1; most < height && lines > max_int(most - HEIGHTS_TRIED, most / 2); lines--)
        if (positions_down(target, plan, height, lines, plan->columns) <
            positions_down(target, plan, height, plan->lines, plan->columns))
            plan->lines = lines;
    plan->arithmetic = cycles_in_runs(target, window, plan);
    consider_columns(target, window, plan);
    int64_t computed = plan->by_columns
                           ? round_up(plan->lines, PLANAR_LINES * plan->along[HEIGHT].phases.skip)
                           : plan->lines;
    plan->slack = round_up((computed - plan->lines) * plan->pitch, LINE_FLOATS) + PLANAR_RUN;
    // An odd number of lines spreads the planes over the cache's sets.
    plan->plane_floats =
        round_up((plan->lines + plan->along[HEIGHT].reach) * plan->pitch + shared, LINE_FLOATS) | LINE_FLOATS;
    plan->sums_stride = round_up(computed * plan->pitch, PLANAR_RUN) + LINE_FLOATS;
    plan->groups = 1;
    if (plan->outputs <= PLANAR_FILTERS) // small planes share the cost of starting a block
        plan->groups = even_size(shape->groups, SUM_FLOATS / (plan->planes * plan->plane_floats +
                                                              plan->outputs * plan->sums_stride));
    plan->group_parts = divide_up(shape->groups, plan->groups);
    plan->grid[DEPTH] = window->output[DEPTH];
    plan->grid[HEIGHT] = divide_up(height, plan->lines);
    plan->grid[WIDTH] = divide_up(width, plan->columns);
}

static struct plan plan_of(const struct target *target, const struct conv_shape *shape)
{
    struct plan plan = plan_planes(target, shape);
    plan_blocks(target, shape, &plan);
    return plan;
}

// No arithmetic overlaps the passes round it, so they wait for each float that is not in L2. Measured on
// Zen 5.
#define PASS_FACTOR 1.2
#define MEMORY_CYCLES 0.15

static double block_cycles(const struct target *target, const struct conv_shape *shape,
                           const struct plan *plan)
{
    enum { BLOCK_CYCLES = 400 };
    const struct window *window = &shape->window;
    double blocks = (double)plan->grid[HEIGHT] * (double)plan->grid[WIDTH];
    double staging = (double)plan->planes * (double)(plan->lines + plan->along[HEIGHT].reach) *
                     line_cycles(target, plan->pitch, window->stride[WIDTH]);
    double finishing = (double)plan->outputs * (double)plan->lines * line_cycles(target, plan->columns, 1);
    return plan->arithmetic +
           blocks * (BLOCK_CYCLES / (double)plan->groups + PASS_FACTOR * (staging + finishing));
}

double planar_conv_cycles(const struct target *target, const struct conv_shape *nominal)
{
    if (nominal->input_channels == 0 || nominal->output_channels == 0)
        return INFINITY;
    struct plan plan = plan_planes(target, nominal);
    double most_staged = (double)plan.planes * (double)(plan.along[HEIGHT].reach + MOST_OVERSIZE) *
                         (double)(plan.most_positions + plan.along[WIDTH].reach); // for images of any size
    if (most_staged > MOST_STAGED_FLOATS)
        return INFINITY;
    plan_blocks(target, nominal, &plan);
    double sheets = (double)nominal->batch * (double)nominal->groups * (double)nominal->window.output[DEPTH];
    double cycles = sheets * block_cycles(target, nominal, &plan);
    double moved =
        (double)nominal->batch * ((double)nominal->input_channels * (double)volume(nominal->window.input) +
                                  (double)nominal->output_channels * (double)volume(nominal->window.output));
    cycles += moved * sizeof(float) > (double)target->l2_bytes ? moved * MEMORY_CYCLES : 0;
    return with_fetching(cycles, (double)plan.depth * (double)nominal->output_channels);
}

// ---- Staging ----

static int64_t staged_floats(const struct plan *plan)
{
    return plan->groups * plan->planes * plan->plane_floats;
}

// Which of `count` places, `stride` apart from `first` on, lie inside the input.
static struct range places_inside(const struct window *window, int axis, int64_t first, int64_t count)
{
    int64_t stride = window->stride[axis], room = max_int(window->input[axis] - first, 0);
    int64_t end = min_int(stride == 1 ? room : divide_up(room, stride), count);
    return (struct range){min_int(first >= 0 ? 0 : divide_up(-first, stride), end), end};
}

static bool meets_padding(const struct window *window, int axis, struct range results)
{
    return input_at(window, axis, results.begin, 0) < 0 ||
           input_at(window, axis, results.end - 1, window->kernel[axis] - 1) >= window->input[axis];
}

// Copies adjacent channels four by four, and leaves the rest in `lines`.
static void transpose_lines(struct lines *lines)
{
    const struct lines all = *lines;
    int64_t planes = all.planes.count / QUAD * QUAD, step = all.step;
    for (int64_t line = 0; line < all.lines.count; line++) {
        for (int64_t x = 0; x < all.length; x += QUAD) {
            int64_t at = min_int(x, all.length - QUAD);
            const float *input = all.input + line * all.lines.input + at * step;
            float *output = all.output + line * all.lines.output + at;
            for (int64_t i = 0; i < planes; i += QUAD)
                store_transposed(output + i * all.planes.output, all.planes.output, load_quad(input, i),
                                 load_quad(input, step + i), load_quad(input, 2 * step + i),
                                 load_quad(input, 3 * step + i));
        }
    }
    lines->input += planes;
    lines->output += planes * all.planes.output;
    lines->planes.count -= planes;
}

// One phase of some channels, which the block has for its planes. `offset` is that of the first one's sheet
// in the input.
static void stage_phase(const struct plan *plan, const struct plane_block *block, int64_t offset,
                        int64_t phase_y, int64_t phase_x, float *staged)
{
    const struct window *window = &plan->conv->shape.window;
    const struct images *images = &plan->conv->input;
    int64_t top = input_at(window, HEIGHT, block->lines.begin, phase_y);
    int64_t left = input_at(window, WIDTH, block->columns.begin, phase_x);
    struct range y = places_inside(window, HEIGHT, top, range_size(block->lines) + plan->along[HEIGHT].reach);
    struct range x =
        places_inside(window, WIDTH, left, range_size(block->columns) + plan->along[WIDTH].reach);
    if (y.begin == y.end || x.begin == x.end)
        return;
    struct lines lines = {
        .input = images->data + offset + (top + y.begin * window->stride[HEIGHT]) * images->strides[HEIGHT] +
                 (left + x.begin * window->stride[WIDTH]) * images->strides[WIDTH],
        .output = staged + y.begin * plan->pitch + x.begin,
        .length = range_size(x),
        .step = window->stride[WIDTH] * images->strides[WIDTH],
        .planes = {range_size(block->planes), images->channel_stride, plan->plane_floats},
        .lines = {range_size(y), window->stride[HEIGHT] * images->strides[HEIGHT], plan->pitch},
    };
    if (images->channel_stride == 1 && lines.planes.count >= QUAD && lines.length >= QUAD)
        transpose_lines(&lines);
    plan->kernels->copy_lines(&lines);
}

// Blocks at one place of any plane have the same padding, which staging leaves as it is.
static void clear_padding(const struct plan *plan, const struct plane_block *block,
                          struct workspace *workspace)
{
    const struct window *window = &plan->conv->shape.window;
    int64_t place = block_row(window, block, 0) * window->output[WIDTH] + block->columns.begin;
    if (place != workspace->place &&
        (meets_padding(window, DEPTH, (struct range){block->z, block->z + 1}) ||
         meets_padding(window, HEIGHT, block->lines) || meets_padding(window, WIDTH, block->columns)))
        memset(workspace->floats, 0, (size_t)staged_floats(plan) * sizeof(float));
    workspace->place = place;
}

// The planes are [tap of the depth][phase of the height][phase of the width][channel].
static void stage(const struct plan *plan, const struct plane_block *block, int64_t offset, float *staged)
{
    const struct window *window = &plan->conv->shape.window;
    for (int64_t tap = 0; tap < window->kernel[DEPTH]; tap++) {
        int64_t z = input_at(window, DEPTH, block->z, tap);
        for (int64_t y = 0; y < plan->along[HEIGHT].count; y++)
            for (int64_t x = 0; x < plan->along[WIDTH].count;
                 x++, staged += plan->groups * plan->inputs * plan->plane_floats)
                if (is_inside(window, DEPTH, z))
                    stage_phase(plan, block, offset + z * plan->conv->input.strides[DEPTH], y, x, staged);
    }
}

// In the order of a filter's weights.
static void find_offsets(const struct plan *plan, int32_t *offsets)
{
    const int64_t *kernel = plan->conv->shape.window.kernel;
    const struct staged_axis *down = &plan->along[HEIGHT], *across = &plan->along[WIDTH];
    int64_t taps = volume(kernel), i = 0;
    for (struct cursor tap = {0}; i < taps; i++, cursor_advance(&tap, kernel, 1)) {
        int64_t y = tap.at[HEIGHT], x = tap.at[WIDTH];
        int64_t phase = (tap.at[DEPTH] * down->count + y % down->phases.period) * across->count +
                        x % across->phases.period;
        offsets[i] = (int32_t)(phase * plan->groups * plan->inputs * plan->plane_floats +
                               y / down->phases.period * down->phases.skip * plan->pitch +
                               x / across->phases.period * across->phases.skip);
    }
    for (; i < plan->depth; i++)
        offsets[i] = offsets[i - taps] + (int32_t)plan->plane_floats;
}

// ---- Running ----

// The offsets come first in the scratch.
static size_t bytes_before(const struct plan *plan, int thread)
{
    int64_t sums = plan->groups * min_int(plan->outputs, PLANAR_FILTERS) * plan->sums_stride;
    size_t own =
        sizeof(struct workspace) + (size_t)(staged_floats(plan) + plan->slack + sums) * sizeof(float);
    return (size_t)round_up(plan->depth, LINE_FLOATS) * sizeof(int32_t) + (size_t)thread * own;
}

static struct workspace *workspace_of(const struct plan *plan, int thread)
{
    return (struct workspace *)((char *)plan->machine->scratch + bytes_before(plan, thread));
}

static void finish_block(const struct plan *plan, const struct plane_block *block, const float *sums,
                         int64_t channel, int thread)
{
    const struct conv *conv = plan->conv;
    const struct window *window = &conv->shape.window;
    int64_t offset = block_offset(window, block);
    struct lines lines = {
        .input = sums,
        .output = conv->output + offset,
        .length = range_size(block->columns),
        .planes = {range_size(block->planes), plan->sums_stride, volume(window->output)},
        .lines = {range_size(block->lines), plan->pitch, window->output[WIDTH]},
    };
    plan->kernels->finish_lines(
        &lines, &(struct results){.bias = conv->epilogue.bias ? conv->epilogue.bias + channel : NULL,
                                  .addend = conv->residual ? conv->residual + offset : NULL,
                                  .low = conv->epilogue.low,
                                  .high = conv->epilogue.high});
    for (int64_t i = 0; conv->silu && i < lines.planes.count; i++)
        plan->kernels->silu(lines.output + i * lines.planes.output, lines.lines.output, lines.lines.count,
                            lines.length);
    report_block(&conv->epilogue, thread, window, block);
}

// The cursor's image counts the parts of the groups too. A block of several groups has all their filters.
static void run_block(const struct plan *plan, const struct cursor *at, struct range filters, int thread)
{
    const struct conv *conv = plan->conv;
    const int64_t *size = conv->shape.window.output;
    int64_t image = at->image / plan->group_parts;
    struct range groups = range_at(conv->shape.groups, plan->groups, at->image % plan->group_parts);
    struct plane_block block = {.planes = {groups.begin * plan->inputs, groups.end * plan->inputs},
                                .lines = range_at(size[HEIGHT], plan->lines, at->at[HEIGHT]),
                                .columns = range_at(size[WIDTH], plan->columns, at->at[WIDTH]),
                                .z = at->at[DEPTH]};
    float *staged = workspace_of(plan, thread)->floats;
    clear_padding(plan, &block, workspace_of(plan, thread));
    stage(plan, &block, image * conv->input.batch_stride + block.planes.begin * conv->input.channel_stride,
          staged);
    const int64_t *kernel = conv->shape.window.kernel;
    const struct planar_columns columns = {range_size(block.columns), plan->pitch,
                                           plan->along[HEIGHT].phases.skip, kernel[HEIGHT] * kernel[WIDTH],
                                           plan->along[HEIGHT].count * kernel[WIDTH]};
    struct planar_block product = {
        .groups = range_size(groups),
        .depth = plan->depth,
        .positions = (range_size(block.lines) - 1) * plan->pitch + range_size(block.columns),
        .input = staged,
        .group_stride = plan->inputs * plan->plane_floats,
        .offsets = plan->machine->scratch,
        .sums = staged + staged_floats(plan) + plan->slack,
        .sums_stride = plan->sums_stride,
        .by_columns = plan->by_columns ? &columns : NULL,
    };
    for (int64_t filter = filters.begin;
         filter < filters.end && !is_cancelled(product.positions * plan->depth); filter += product.filters) {
        int64_t channel = groups.begin * plan->outputs + filter,
                plane = image * conv->shape.output_channels + channel;
        product.filters = even_size(filters.end - filter, PLANAR_FILTERS);
        product.weights = conv->packed + channel * plan->depth;
        plan->kernels->convolve_planes(&product);
        block.planes = (struct range){plane, plane + product.groups * product.filters};
        finish_block(plan, &block, product.sums, channel, thread);
    }
}

// A unit is a block and a part of its filters.
static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    int64_t unit = part_start(plan->units, plan->tasks, index), part = unit % plan->filter_parts;
    struct cursor at = cursor_at(plan->grid, unit / plan->filter_parts);
    for (int64_t end = part_start(plan->units, plan->tasks, index + 1); unit < end; unit++) {
        run_block(plan, &at,
                  (struct range){part_start(plan->outputs, plan->filter_parts, part),
                                 part_start(plan->outputs, plan->filter_parts, part + 1)},
                  thread);
        if (++part == plan->filter_parts) {
            part = 0;
            cursor_advance(&at, plan->grid, 1);
        }
    }
}

static size_t scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    struct plan plan = plan_of(target, &conv->shape);
    return bytes_before(&plan, threads);
}

static void run(const struct machine *machine, const struct conv *conv)
{
    const struct conv_shape *shape = &conv->shape;
    struct plan plan = plan_of(machine->target, shape);
    plan.machine = machine;
    plan.kernels = kernels_for(machine->target);
    plan.conv = conv;
    find_offsets(&plan, machine->scratch);
    for (int thread = 0; thread < pool_threads(machine->pool); thread++)
        workspace_of(&plan, thread)->place = -1;
    int64_t blocks = shape->batch * plan.group_parts * volume(plan.grid);
    double work = (double)blocks * (double)(plan.groups * plan.sums_stride) * (double)(plan.depth + 8) *
                  (double)(plan.outputs + 2);
    int threads = threads_for(machine->pool, work);
    bool are_few = blocks % threads != 0 && blocks < (int64_t)TASKS_PER_THREAD * threads;
    plan.filter_parts = are_few ? min_int(threads, divide_up(plan.outputs, PLANAR_FILTERS)) : 1;
    plan.units = blocks * plan.filter_parts;
    plan.tasks = (int64_t)fmin(work / TASK_WORK + 1, (double)plan.units);
    spread(machine->pool, threads, plan.tasks, run_task, &plan);
}

const struct conv_algorithm conv_planar = {packed_floats, pack, scratch_bytes, run};
