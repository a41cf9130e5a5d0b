// Winograd convolution for 3x3 windows of stride 1.
//
// A task takes a block of tiles and some output channels through all three stages while they are in cache:
// input patches to points, one product for each point, and points to pixels.
//
// A point mixes pixels that only cancel again in exact arithmetic, so a huge pixel would reach results whose
// windows do not hold it. Such tiles are noticed as they are transformed, and convolved directly.
#include <math.h>

#include "kernels/spread.h"
#include "kernels/tuned/product.h"
#include "kernels/tuned/winograd_weights.h"

enum {
    CHANNELS_AHEAD = 64, // a transform prefetches for the tile this much work on
    MIN_TILES = 24,      // in a block; 12 and 18 measured slower
    MAX_TILES = 64,
    MAX_COLUMNS = 64,
    ENOUGH_TASKS_PER_THREAD = 8, // from here on, they need not divide evenly
    DIRECT_CHANNELS = 16,        // whose filters are unpacked at a time
    // The most that a patch's energy may exceed that of any of its windows. It is 4 for noise, to which a
    // pixel 136 times as large can be added unnoticed. That moves other results by about 0.1% of their size
    // at most.
    MOST_ENERGY_RATIO = 2048,
};

struct plan {
    const struct machine *machine;
    const struct kernels *kernels;
    const struct conv *conv;
    const struct tile *tile; // of registers, not of the image
    int64_t side, points;
    int64_t grid[WINDOW_AXES], tiles; // tiles along each axis, and in all images
    int64_t most_tiles;               // in a block
    int64_t tile_parts, panels, column_parts;
    int64_t row_floats, column_floats;   // of a tile at one point, before and after the products
    int64_t input_stride, output_stride; // from point to point
    size_t thread_bytes;
};

_Static_assert(MAX_TILES <= 64, "a tile has a bit of a word");

// A thread's scratch. It keeps the input's points from task to task.
struct workspace {
    int64_t tile_part; // whose points they are, or -1
    uint64_t outliers; // a bit for each of those tiles that must be convolved directly
    _Alignas(64) float floats[];
};

struct task {
    int64_t first_tile, tiles, column, columns;
    float *inputs, *outputs; // [point][tile][channel]
    uint64_t outliers;
};

// A block's points should stay in L2. But each block reads all the weights: large ones get large blocks.
static struct plan plan_blocks(const struct target *target, const struct conv *conv)
{
    const struct conv_shape *shape = &conv->shape;
    struct plan plan = {
        .conv = conv, .tile = tile_of(conv->format), .side = winograd_side(conv->format.variant)};
    plan.points = winograd_points(conv->format.variant);
    plan.grid[DEPTH] = shape->window.output[DEPTH];
    plan.grid[HEIGHT] = divide_up(shape->window.output[HEIGHT], plan.side);
    plan.grid[WIDTH] = divide_up(shape->window.output[WIDTH], plan.side);
    plan.tiles = shape->batch * volume(plan.grid);
    plan.row_floats = round_up(shape->input_channels, LINE_FLOATS);
    plan.column_floats = min_int(round_up(shape->output_channels, plan.tile->columns), MAX_COLUMNS);
    int64_t tile_bytes = plan.points * (plan.row_floats + plan.column_floats) * (int64_t)sizeof(float);
    int64_t weight_bytes = winograd_packed_floats(shape, conv->format) * (int64_t)sizeof(float);
    int64_t fewest = weight_bytes > 2 * target->l2_bytes ? MAX_TILES : MIN_TILES;
    int64_t fitting = target->l2_bytes / 2 / tile_bytes / plan.tile->rows * plan.tile->rows;
    plan.most_tiles = min_int(min_int(max_int(fitting, fewest), MAX_TILES), plan.tiles);
    // An odd number of lines keeps the points of a tile from falling into one set of the cache.
    plan.input_stride = (plan.most_tiles * plan.row_floats) | LINE_FLOATS;
    plan.output_stride = round_up(plan.most_tiles * plan.column_floats, LINE_FLOATS) | LINE_FLOATS;
    // Unpacked filters borrow the place of the products.
    int64_t floats = plan.points * plan.input_stride +
                     max_int(plan.points * plan.output_stride, plan.column_floats * TAPS * DIRECT_CHANNELS);
    plan.thread_bytes = sizeof(struct workspace) + (size_t)floats * sizeof(float);
    return plan;
}

static void plan_tasks(struct plan *plan, int threads)
{
    int64_t channels = plan->conv->shape.output_channels;
    plan->tile_parts = divide_up(plan->tiles, plan->most_tiles);
    if (plan->tile_parts > threads)
        plan->tile_parts = min_int(round_up(plan->tile_parts, threads), plan->tiles);
    plan->panels = divide_up(channels, plan->tile->columns);
    plan->column_parts = divide_up(channels, MAX_COLUMNS);
    while (plan->column_parts < plan->panels && plan->tile_parts * plan->column_parts % threads != 0 &&
           plan->tile_parts * plan->column_parts < (int64_t)ENOUGH_TASKS_PER_THREAD * threads)
        plan->column_parts++;
}

static void find_patch(const struct plan *plan, const struct cursor *tile, int64_t channel,
                       const float **patch)
{
    const struct window *window = &plan->conv->shape.window;
    const struct images *input = &plan->conv->input;
    struct cursor pixel = {tile->image, {tile->at[DEPTH], tile->at[HEIGHT] * plan->side, 0}};
    int64_t left = input_at(window, WIDTH, tile->at[WIDTH] * plan->side, 0), span = plan->side + 2;
    for (int64_t y = 0; y < span; y++) {
        int64_t line = 0;
        bool has_line = find_line(window, input, &pixel, 0, y, &line);
        for (int64_t x = left; x < left + span; x++)
            *patch++ = has_line && is_inside(window, WIDTH, x)
                           ? input->data + line + x * input->strides[WIDTH] + channel
                           : zeros;
    }
}

// The results of a tile that lie inside the image, along one axis.
static int64_t tile_extent(const struct plan *plan, const struct cursor *tile, int axis)
{
    return min_int(plan->side, plan->conv->shape.window.output[axis] - tile->at[axis] * plan->side);
}

static int64_t first_row_of(const struct plan *plan, const struct cursor *tile)
{
    const int64_t *size = plan->conv->shape.window.output;
    int64_t line =
        (tile->image * size[DEPTH] + tile->at[DEPTH]) * size[HEIGHT] + tile->at[HEIGHT] * plan->side;
    return line * size[WIDTH] + tile->at[WIDTH] * plan->side;
}

// ---- Outliers ----

static float least_window_energy(const struct plan *plan, const struct cursor *tile)
{
    enum { PIXELS = MAX_PATCH_SIDE * MAX_PATCH_SIDE };
    int64_t channels = plan->conv->shape.input_channels, span = plan->side + 2;
    const float *patch[PIXELS];
    float energies[PIXELS] = {0}, least = INFINITY;
    for (int64_t channel = 0; channel < channels; channel += ZEROS) {
        find_patch(plan, tile, channel, patch);
        for (int64_t i = 0; i < span * span; i += PROBES)
            plan->kernels->add_energies(patch + i, min_int(ZEROS, channels - channel), energies + i);
    }
    for (int64_t y = 0; y < tile_extent(plan, tile, HEIGHT); y++) {
        for (int64_t x = 0; x < tile_extent(plan, tile, WIDTH); x++) {
            float sum = 0;
            for (int64_t tap = 0; tap < TAPS; tap++)
                sum += energies[(y + tap / 3) * span + x + tap % 3];
            least = sum < least ? sum : least;
        }
    }
    return least;
}

// Each window of an F(4,3) tile holds one of these four pixels, so none has less energy than the least of
// them.
static void probe_patch(const struct plan *plan, const struct cursor *tile,
                        const struct winograd_patch *patch, float energies[PROBES])
{
    int64_t height = tile_extent(plan, tile, HEIGHT), width = tile_extent(plan, tile, WIDTH);
    const float *const *upper = patch->pixels + min_int(2, height) * MAX_PATCH_SIDE;
    const float *const *lower = patch->pixels + min_int(3, height) * MAX_PATCH_SIDE;
    int64_t left = min_int(2, width), right = min_int(3, width);
    const float *probes[PROBES] = {upper[left], upper[right], lower[left], lower[right]};
    plan->kernels->add_energies(probes, patch->channels, energies);
}

// An energy that is not finite means a NaN, an infinity, or a pixel so large that the products could
// overflow. Beyond that F(2,3) has nothing to fear, since it makes each result from its own window alone.
static bool has_outlier(const struct plan *plan, const struct cursor *tile, float energy,
                        const float probed[PROBES])
{
    if (!isfinite(energy) || plan->conv->format.variant == WINOGRAD_2)
        return !isfinite(energy);
    float needed = energy / MOST_ENERGY_RATIO;
    for (int i = 0; i < PROBES; i++)
        if (probed[i] < needed)
            return least_window_energy(plan, tile) < needed;
    return false;
}

// Adds some channels' part of a tile's results, a line at a time. The block holds their filters.
static void convolve_tile(const struct plan *plan, const struct cursor *tile, int64_t channel,
                          struct block block)
{
    const float *patch[MAX_PATCH_SIDE * MAX_PATCH_SIDE] = {0}, *rows[TAPS * MAX_PATCH_SIDE];
    struct results results = results_at(block.results, first_row_of(plan, tile), 0);
    find_patch(plan, tile, channel, patch);
    block.rows = tile_extent(plan, tile, WIDTH);
    block.a = rows;
    for (int64_t y = 0; y < tile_extent(plan, tile, HEIGHT); y++) {
        for (int64_t tap = 0; tap < TAPS; tap++)
            for (int64_t x = 0; x < block.rows; x++)
                rows[tap * block.rows + x] = patch[(y + tap / 3) * (plan->side + 2) + x + tap % 3];
        block.results = results_at(results, y * plan->conv->shape.window.output[WIDTH], 0);
        plan->kernels->multiply[plan->tile->fma](&block);
    }
}

static void convolve_outliers(const struct plan *plan, const struct task *task)
{
    int64_t channels = plan->conv->shape.input_channels;
    struct results results = results_at(conv_results(plan->conv), 0, task->column);
    results.silu = false; // it follows for whole lines of tiles
    struct block block = {
        .columns = task->columns, .segments = TAPS, .b = task->outputs, .next_b = task->outputs};
    for (int64_t channel = 0; channel < channels; channel += block.depth) {
        block.depth = min_int(DIRECT_CHANNELS, channels - channel);
        block.panel_stride = TAPS * block.depth * plan->tile->columns;
        block.results = slice_results(results, channel == 0, channel + block.depth == channels);
        winograd_unpack(plan->conv, (struct range){channel, channel + block.depth},
                        (struct range){task->column, task->column + task->columns}, task->outputs);
        for (uint64_t rest = task->outliers; rest; rest &= rest - 1) {
            struct cursor tile = cursor_at(plan->grid, task->first_tile + __builtin_ctzll(rest));
            convolve_tile(plan, &tile, channel, block);
        }
    }
}

// ---- The three stages ----

// The processor's own prefetching does not follow six short rows at once.
static int64_t pixels_ahead(const struct plan *plan, int64_t channels)
{
    return plan->side * divide_up(CHANNELS_AHEAD, channels);
}

// Returns the tiles that have outliers.
static uint64_t transform_inputs(const struct plan *plan, const struct task *task)
{
    winograd_input *transform = plan->kernels->winograd_inputs[plan->conv->format.variant];
    int64_t channels = plan->conv->shape.input_channels;
    struct winograd_patch patch = {.ahead = pixels_ahead(plan, channels) * plan->conv->input.strides[WIDTH],
                                   .point_stride = plan->input_stride};
    struct cursor tile = cursor_at(plan->grid, task->first_tile);
    uint64_t outliers = 0;
    for (int64_t i = 0; i < task->tiles; i++, cursor_advance(&tile, plan->grid, 1)) {
        float energy = 0, probed[PROBES] = {0};
        for (int64_t channel = 0; channel < channels; channel += ZEROS) {
            find_patch(plan, &tile, channel, patch.pixels);
            patch.channels = min_int(ZEROS, channels - channel);
            patch.points = task->inputs + i * plan->row_floats + channel;
            energy += transform(&patch);
            if (plan->conv->format.variant == WINOGRAD_4)
                probe_patch(plan, &tile, &patch, probed);
        }
        outliers |= (uint64_t)has_outlier(plan, &tile, energy, probed) << i;
    }
    return outliers;
}

static void multiply_points(const struct plan *plan, const struct task *task)
{
    const struct conv *conv = plan->conv;
    int64_t channels = conv->shape.input_channels, width = plan->tile->columns;
    int64_t depth = divide_up(channels, divide_up(channels, BLOCK_DEPTH)), k = plan->points * channels;
    int64_t next_column =
        task->column + task->columns < conv->shape.output_channels ? task->column + task->columns : 0;
    const float *rows[MAX_TILES];
    struct block block = {
        .rows = task->tiles,
        .columns = round_up(task->columns, plan->machine->target->lanes),
        .segments = 1,
        .a = rows,
        .next_b = conv->packed + task->column * k,
        .panel_stride = k * width,
        .results = {.c_stride = plan->column_floats,
                    .addend_stride = plan->column_floats,
                    .low = -INFINITY,
                    .high = INFINITY},
    };
    for (int64_t point = 0; point < plan->points; point++) {
        for (int64_t channel = 0; channel < channels; channel += depth) {
            for (int64_t i = 0; i < task->tiles; i++)
                rows[i] = task->inputs + point * plan->input_stride + i * plan->row_floats + channel;
            block.depth = min_int(depth, channels - channel);
            block.b = block.next_b;
            bool is_last = point * channels + channel + block.depth == k;
            block.next_b = is_last ? conv->packed + next_column * k : block.b + block.depth * width;
            block.results.c = task->outputs + point * plan->output_stride;
            block.results.addend = channel > 0 ? block.results.c : NULL;
            plan->kernels->multiply[plan->tile->fma](&block);
        }
    }
}

// For `count` tiles side by side, from the task's tile `first`.
static void transform_output_line(const struct plan *plan, const struct task *task, const struct cursor *at,
                                  int64_t first, int64_t count, int thread)
{
    const struct conv *conv = plan->conv;
    const int64_t *size = conv->shape.window.output;
    int64_t width = min_int(count * plan->side, size[WIDTH] - at->at[WIDTH] * plan->side);
    int64_t row = first_row_of(plan, at);
    struct winograd_tile tile = {
        .point_stride = plan->output_stride,
        .channels = task->columns,
        .height = tile_extent(plan, at, HEIGHT),
        .image_width = size[WIDTH],
        .ahead = pixels_ahead(plan, task->columns),
    };
    for (int64_t i = 0; i < count; i++) {
        if (task->outliers >> (first + i) & 1)
            continue;
        tile.points = task->outputs + (first + i) * plan->column_floats;
        tile.width = min_int(plan->side, width - i * plan->side);
        tile.results = results_at(conv_results(conv), row + i * plan->side, task->column);
        plan->kernels->winograd_outputs[conv->format.variant](&tile);
    }
    for (int64_t y = 0; y < tile.height; y++, row += size[WIDTH]) {
        if (conv->silu)
            plan->kernels->silu(conv->output + row * conv->output_stride + task->column, conv->output_stride,
                                width, task->columns);
        call_hook(&conv->epilogue, thread, row, width, task->column, task->columns);
    }
}

static void transform_outputs(const struct plan *plan, const struct task *task, int thread)
{
    struct cursor tile = cursor_at(plan->grid, task->first_tile);
    for (int64_t i = 0, count; i < task->tiles; i += count) {
        count = min_int(task->tiles - i, plan->grid[WIDTH] - tile.at[WIDTH]);
        transform_output_line(plan, task, &tile, i, count, thread);
        cursor_advance(&tile, plan->grid, count);
    }
}

static struct workspace *workspace_of(const struct plan *plan, int thread)
{
    return (struct workspace *)((char *)plan->machine->scratch + (size_t)thread * plan->thread_bytes);
}

static void run_task(void *argument, int64_t index, int thread)
{
    const struct plan *plan = argument;
    struct workspace *workspace = workspace_of(plan, thread);
    int64_t tile_part = index / plan->column_parts, column_part = index % plan->column_parts;
    int64_t width = plan->tile->columns;
    struct task task = {
        .first_tile = part_start(plan->tiles, plan->tile_parts, tile_part),
        .column = part_start(plan->panels, plan->column_parts, column_part) * width,
        .inputs = workspace->floats,
        .outputs = workspace->floats + plan->points * plan->input_stride,
    };
    int64_t column_end = part_start(plan->panels, plan->column_parts, column_part + 1) * width;
    task.tiles = part_start(plan->tiles, plan->tile_parts, tile_part + 1) - task.first_tile;
    task.columns = min_int(column_end, plan->conv->shape.output_channels) - task.column;
    if (workspace->tile_part != tile_part)
        workspace->outliers = transform_inputs(plan, &task);
    workspace->tile_part = tile_part;
    task.outliers = workspace->outliers;
    if (task.outliers)
        convolve_outliers(plan, &task);
    if (__builtin_popcountll(task.outliers) < task.tiles)
        multiply_points(plan, &task);
    transform_outputs(plan, &task, thread);
}

static size_t scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    return plan_blocks(target, conv).thread_bytes * (size_t)threads;
}

static void run(const struct machine *machine, const struct conv *conv)
{
    struct plan plan = plan_blocks(machine->target, conv);
    plan.machine = machine;
    plan.kernels = kernels_for(machine->target);
    double work = (double)plan.tiles * (double)winograd_packed_floats(&conv->shape, conv->format);
    int threads = threads_for(machine->pool, work);
    plan_tasks(&plan, threads);
    for (int thread = 0; thread < pool_threads(machine->pool); thread++)
        workspace_of(&plan, thread)->tile_part = -1;
    spread(machine->pool, threads, plan.tile_parts * plan.column_parts, run_task, &plan);
}

const struct conv_algorithm conv_winograd = {winograd_packed_floats, winograd_pack, scratch_bytes, run};
