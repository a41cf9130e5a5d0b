// Winograd convolution for 3x3 windows of stride 1.
//
// A task takes a block of tiles and some output channels through all three stages while they are in cache:
// input patches to points, one product for each point, and points to pixels. The weights are packed as one
// matrix whose rows are [point][input channel].
#include <math.h>

#include "cpu/conv.h"
#include "cpu/pack.h"
#include "cpu/product.h"
#include "cpu/spread.h"

enum {
    CHANNELS_AHEAD = 64, // a transform prefetches for the tile this much work on
    MIN_TILES = 24,      // in a block; 12 and 18 measured slower
    MAX_TILES = 64,
    MAX_COLUMNS = 64,
    ENOUGH_TASKS_PER_THREAD = 8, // from here on, they need not divide evenly
};

static int64_t count_points(int variant)
{
    int64_t span = winograd_side(variant) + 2;
    return span * span;
}

// ---- Weights ----

static int64_t packed_floats(const struct target *target, const struct conv_shape *shape, int variant)
{
    return count_points(variant) * shape->input_channels *
           round_up(shape->output_channels, target->tile_columns);
}

static inline void spread_taps(int variant, quad a, quad b, quad c, quad *points)
{
    points[0] = a;
    if (variant == WINOGRAD_2) {
        points[1] = (a + c + b) * 0.5F;
        points[2] = (a + c - b) * 0.5F;
        points[3] = c;
        return;
    }
    quad even = a * 0.25F + c;
    points[0] *= 0.25F;
    points[1] = (a + c + b) * (-1.0F / 6);
    points[2] = (a + c - b) * (-1.0F / 6);
    points[3] = (even + b * 0.5F) * (1.0F / 6);
    points[4] = (even - b * 0.5F) * (1.0F / 6);
    points[5] = c;
}

// From [3][3][quads] to a row of the panel for each point, in order of x, then y.
static void spread_filter(int variant, const quad *taps, int64_t quads, quad *points, int64_t point_stride)
{
    int64_t span = winograd_side(variant) + 2;
    quad half_way[MAX_TILE_COLUMNS / QUAD][3][MAX_PATCH_SIDE], line[MAX_TILE_COLUMNS / QUAD][MAX_PATCH_SIDE];
    for (int64_t i = 0; i < quads; i++)
        for (int64_t y = 0; y < 3; y++)
            spread_taps(variant, taps[3 * y * quads + i], taps[(3 * y + 1) * quads + i],
                        taps[(3 * y + 2) * quads + i], half_way[i][y]);
    for (int64_t x = 0; x < span; x++) {
        for (int64_t i = 0; i < quads; i++)
            spread_taps(variant, half_way[i][0][x], half_way[i][1][x], half_way[i][2][x], line[i]);
        for (int64_t y = 0; y < span; y++, points += point_stride)
            for (int64_t i = 0; i < quads; i++)
                points[i] = line[i][y];
    }
}

static void pack_panel(void *argument, int64_t panel, int thread)
{
    (void)thread;
    enum { FILTERS = 4 }; // transposed together
    const struct conv_packing *packing = argument;
    int64_t width = packing->target->tile_columns, quads = width / QUAD,
            channels = packing->shape->input_channels;
    int64_t column = panel * width;
    quad *points = (quad *)(packing->packed + column * channels * count_points(packing->variant));
    struct unpacked source = {
        .columns = min_int(width, packing->shape->output_channels - column),
        .row_stride = 1,
        .column_stride = channels * 9,
        .scale = packing->scale ? packing->scale + column : NULL,
    };
    for (int64_t channel = 0; channel < channels; channel += FILTERS) {
        quad taps[FILTERS * 9 * MAX_TILE_COLUMNS / QUAD];
        int64_t filters = min_int(FILTERS, channels - channel);
        source.data = weights_at(packing->weights, (column * channels + channel) * 9);
        source.rows = filters * 9;
        pack_panels(packing->target, &source, (float *)taps, 0);
        for (int64_t i = 0; i < filters; i++)
            spread_filter(packing->variant, taps + i * 9 * quads, quads, points + (channel + i) * quads,
                          channels * quads);
    }
}

static void pack(struct pool *pool, struct conv_packing *packing)
{
    run_packing(pool, packed_floats(packing->target, packing->shape, packing->variant),
                divide_up(packing->shape->output_channels, packing->target->tile_columns), pack_panel,
                packing);
}

// ---- Running ----

struct plan {
    const struct machine *machine;
    const struct kernels *kernels;
    const struct conv *conv;
    int64_t side, points;
    int64_t grid[WINDOW_AXES], tiles; // tiles along each axis, and in all images
    int64_t most_tiles;               // in a block
    int64_t tile_parts, panels, column_parts;
    int64_t row_floats, column_floats;   // of a tile at one point, before and after the products
    int64_t input_stride, output_stride; // from point to point
    size_t thread_bytes;
};

// A thread's scratch. It keeps the input's points from task to task.
struct workspace {
    int64_t tile_part; // whose points they are, or -1
    _Alignas(64) float floats[];
};

struct task {
    int64_t first_tile, tiles, column, columns;
    float *inputs, *outputs; // [point][tile][channel]
};

// A block's points should stay in L2. But each block reads all the weights: large ones get large blocks.
static struct plan plan_blocks(const struct target *target, const struct conv *conv)
{
    const struct conv_shape *shape = &conv->shape;
    struct plan plan = {.conv = conv, .side = winograd_side(conv->format.variant)};
    plan.points = count_points(conv->format.variant);
    plan.grid[DEPTH] = shape->window.output[DEPTH];
    plan.grid[HEIGHT] = divide_up(shape->window.output[HEIGHT], plan.side);
    plan.grid[WIDTH] = divide_up(shape->window.output[WIDTH], plan.side);
    plan.tiles = shape->batch * volume(plan.grid);
    plan.row_floats = round_up(shape->input_channels, LINE_FLOATS);
    plan.column_floats = min_int(round_up(shape->output_channels, target->tile_columns), MAX_COLUMNS);
    int64_t tile_bytes = plan.points * (plan.row_floats + plan.column_floats) * (int64_t)sizeof(float);
    int64_t weight_bytes = packed_floats(target, shape, conv->format.variant) * (int64_t)sizeof(float);
    int64_t fewest = weight_bytes > 2 * target->l2_bytes ? MAX_TILES : MIN_TILES;
    int64_t fitting = target->l2_bytes / 2 / tile_bytes / target->tile_rows * target->tile_rows;
    plan.most_tiles = min_int(min_int(max_int(fitting, fewest), MAX_TILES), plan.tiles);
    // An odd number of lines keeps the points of a tile from falling into one set of the cache.
    plan.input_stride = (plan.most_tiles * plan.row_floats) | LINE_FLOATS;
    plan.output_stride = round_up(plan.most_tiles * plan.column_floats, LINE_FLOATS) | LINE_FLOATS;
    plan.thread_bytes = sizeof(struct workspace) +
                        (size_t)(plan.points * (plan.input_stride + plan.output_stride)) * sizeof(float);
    return plan;
}

static void plan_tasks(struct plan *plan, int threads)
{
    int64_t channels = plan->conv->shape.output_channels;
    plan->tile_parts = divide_up(plan->tiles, plan->most_tiles);
    if (plan->tile_parts > threads)
        plan->tile_parts = min_int(round_up(plan->tile_parts, threads), plan->tiles);
    plan->panels = divide_up(channels, plan->machine->target->tile_columns);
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

// The processor's own prefetching does not follow six short rows at once.
static int64_t pixels_ahead(const struct plan *plan, int64_t channels)
{
    return plan->side * divide_up(CHANNELS_AHEAD, channels);
}

static void transform_inputs(const struct plan *plan, const struct task *task)
{
    winograd_input *transform = plan->kernels->winograd_inputs[plan->conv->format.variant];
    int64_t channels = plan->conv->shape.input_channels;
    struct winograd_patch patch = {.ahead = pixels_ahead(plan, channels) * plan->conv->input.strides[WIDTH],
                                   .point_stride = plan->input_stride};
    struct cursor tile = cursor_at(plan->grid, task->first_tile);
    for (int64_t i = 0; i < task->tiles; i++, cursor_advance(&tile, plan->grid, 1)) {
        for (int64_t channel = 0; channel < channels; channel += ZEROS) {
            find_patch(plan, &tile, channel, patch.pixels);
            patch.channels = min_int(ZEROS, channels - channel);
            patch.points = task->inputs + i * plan->row_floats + channel;
            transform(&patch);
        }
    }
}

static void multiply_points(const struct plan *plan, const struct task *task)
{
    const struct conv *conv = plan->conv;
    int64_t channels = conv->shape.input_channels, width = plan->machine->target->tile_columns;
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
            plan->kernels->multiply(&block);
        }
    }
}

// For `count` tiles side by side, from the task's tile `first`.
static void transform_output_line(const struct plan *plan, const struct task *task, const struct cursor *at,
                                  int64_t first, int64_t count, int thread)
{
    const struct conv *conv = plan->conv;
    const int64_t *size = conv->shape.window.output;
    int64_t top = at->at[HEIGHT] * plan->side, left = at->at[WIDTH] * plan->side;
    int64_t width = min_int(count * plan->side, size[WIDTH] - left);
    int64_t row = ((at->image * size[DEPTH] + at->at[DEPTH]) * size[HEIGHT] + top) * size[WIDTH] + left;
    struct winograd_tile tile = {
        .point_stride = plan->output_stride,
        .channels = task->columns,
        .height = min_int(plan->side, size[HEIGHT] - top),
        .image_width = size[WIDTH],
        .ahead = pixels_ahead(plan, task->columns),
    };
    for (int64_t i = 0; i < count; i++) {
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
    int64_t width = plan->machine->target->tile_columns;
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
        transform_inputs(plan, &task);
    workspace->tile_part = tile_part;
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
    double work =
        (double)plan.tiles * (double)packed_floats(machine->target, &conv->shape, conv->format.variant);
    int threads = threads_for(machine->pool, work);
    plan_tasks(&plan, threads);
    for (int thread = 0; thread < pool_threads(machine->pool); thread++)
        workspace_of(&plan, thread)->tile_part = -1;
    spread(machine->pool, threads, plan.tile_parts * plan.column_parts, run_task, &plan);
}

const struct conv_algorithm conv_winograd = {packed_floats, pack, scratch_bytes, run};
