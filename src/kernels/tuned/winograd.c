// Winograd convolution. winograd_weights.h says how it cuts a window of any size into parts of 3 or 3x3 taps.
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
    struct winograd_cut cut;
    int64_t points, tiles;          // of a tile; in all images
    int64_t row_steps[WINDOW_AXES]; // between a tile's results
    bool probes;                    // whether a finite outlier could reach beyond its windows
    int64_t most_tiles;             // in a block
    int64_t tile_parts, panels, column_parts;
    int64_t row_floats, column_floats;   // of a tile at one point, before and after the products
    int64_t input_stride, output_stride; // from point to point
    size_t thread_bytes;
};

_Static_assert(MAX_TILES <= 64, "a tile has a bit of a word");

// A thread's scratch. It keeps the input's points from task to task.
struct workspace {
    int64_t tile_part; // whose points they are, counted through the groups, or -1
    uint64_t outliers; // a bit for each of those tiles that must be convolved directly
    _Alignas(64) float floats[];
};

struct task {
    int64_t first_tile, tiles;
    int64_t first_input, column, columns; // among the channels of all groups
    const float *weights, *next_weights;
    float *inputs, *outputs; // [point][tile][channel]
    uint64_t outliers;
};

// A block's points should stay in L2. But each block reads all the weights: large ones get large blocks.
static struct plan plan_blocks(const struct target *target, const struct conv *conv)
{
    const struct conv_shape *shape = &conv->shape;
    struct plan plan = {
        .conv = conv, .tile = tile_of(conv->format), .cut = winograd_cut(shape, conv->format.variant)};
    const struct winograd_cut *cut = &plan.cut;
    plan.points = cut->height * cut->width;
    plan.tiles = shape->batch * volume(cut->tiles.sets);
    for (int64_t axis = WIDTH, rows = 1; axis >= DEPTH; rows *= shape->window.output[axis--])
        plan.row_steps[axis] = rows * cut->tiles.step[axis];
    // F(2,3) makes each result from the pixels under its parts alone. They may be wider than its window.
    plan.probes =
        conv->format.variant != WINOGRAD_2 || volume(cut->parts.sets) * TAPS > volume(cut->parts.places);
    plan.row_floats = round_up(cut->depth - cut->inputs + round_up(cut->inputs, LINE_FLOATS), LINE_FLOATS);
    plan.column_floats = min_int(round_up(cut->outputs, plan.tile->columns), MAX_COLUMNS);
    int64_t tile_bytes = plan.points * (plan.row_floats + plan.column_floats) * (int64_t)sizeof(float);
    int64_t weight_bytes =
        winograd_packed_floats(shape, conv->format) / shape->groups * (int64_t)sizeof(float);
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
    int64_t channels = plan->cut.outputs, groups = plan->conv->shape.groups;
    plan->tile_parts = divide_up(plan->tiles, plan->most_tiles);
    if (plan->tile_parts > threads)
        plan->tile_parts = min_int(round_up(plan->tile_parts, threads), plan->tiles);
    plan->panels = divide_up(channels, plan->tile->columns);
    plan->column_parts = divide_up(channels, MAX_COLUMNS);
    int64_t blocks = groups * plan->tile_parts;
    while (plan->column_parts < plan->panels && blocks * plan->column_parts % threads != 0 &&
           blocks * plan->column_parts < (int64_t)ENOUGH_TASKS_PER_THREAD * threads)
        plan->column_parts++;
}

// A pixel that no tap of the part meets for any result of the tile is taken as 0.
static void find_patch(const struct plan *plan, const struct set *tile, const struct set *part,
                       int64_t channel, const float **patch)
{
    const struct window *window = &plan->conv->shape.window;
    const struct images *input = &plan->conv->input;
    const int down = plan->cut.down, across = plan->cut.across,
              aside = DEPTH + HEIGHT + WIDTH - down - across;
    int64_t plane = input_at(window, aside, tile->first[aside], part->first[aside]);
    int64_t line = input_at(window, down, tile->first[down], part->first[down]);
    int64_t left = input_at(window, across, tile->first[across], part->first[across]);
    int64_t height = is_inside(window, aside, plane) ? tile->count[down] + part->count[down] - 1 : 0;
    int64_t step = plan->cut.tiles.step[across] * window->stride[across], span = plan->cut.width;
    uint64_t size = (uint64_t)window->input[across];
    for (int64_t y = 0; y < plan->cut.height;
         y++, line += plan->cut.tiles.step[down] * window->stride[down]) {
        int64_t x = 0;
        if (y < height && is_inside(window, down, line)) {
            int64_t stride = input->strides[across], width = tile->count[across] + part->count[across] - 1;
            int64_t offset = tile->image * input->batch_stride + plane * input->strides[aside] +
                             line * input->strides[down] + channel;
            for (int64_t at = left; x < width; x++, at += step)
                *patch++ = (uint64_t)at < size ? input->data + offset + at * stride : zeros;
        }
        for (; x < span; x++)
            *patch++ = zeros;
    }
}

static int64_t first_row_of(const struct plan *plan, const struct set *tile)
{
    const int64_t *size = plan->conv->shape.window.output;
    int64_t line = (tile->image * size[DEPTH] + tile->first[DEPTH]) * size[HEIGHT] + tile->first[HEIGHT];
    return line * size[WIDTH] + tile->first[WIDTH];
}

// ---- Outliers ----

enum { PIXELS = MAX_PATCH_SIDE * MAX_PATCH_SIDE };

// Adds what lies under a part to the energy of each of a tile's windows.
static void add_window_energies(const struct plan *plan, const struct task *task, const struct set *tile,
                                const struct set *part, float windows[][MAX_PATCH_SIDE])
{
    const struct winograd_cut *cut = &plan->cut;
    const float *patch[PIXELS];
    float energies[PIXELS] = {0};
    for (int64_t i = plan->points; i < PIXELS; i++)
        patch[i] = zeros;
    for (int64_t channel = 0; channel < cut->inputs; channel += ZEROS) {
        find_patch(plan, tile, part, task->first_input + channel, patch);
        for (int64_t i = 0; i < plan->points; i += PROBES)
            plan->kernels->add_energies(patch + i, min_int(ZEROS, cut->inputs - channel), energies + i);
    }
    for (int64_t y = 0; y < tile->count[cut->down]; y++)
        for (int64_t x = 0; x < tile->count[cut->across]; x++)
            for (int64_t i = 0; i < part->count[cut->down]; i++)
                for (int64_t j = 0; j < part->count[cut->across]; j++)
                    windows[y][x] += energies[(y + i) * cut->width + x + j];
}

static bool has_window_below(const struct plan *plan, const struct task *task, const struct set *tile,
                             float energy)
{
    const struct winograd_cut *cut = &plan->cut;
    float windows[MAX_PATCH_SIDE][MAX_PATCH_SIDE] = {0};
    for (struct cursor at = {0}; !at.image; cursor_advance(&at, cut->parts.sets, 1)) {
        struct set part = set_at(&cut->parts, &at);
        add_window_energies(plan, task, tile, &part, windows);
    }
    for (int64_t y = 0; y < tile->count[cut->down]; y++)
        for (int64_t x = 0; x < tile->count[cut->across]; x++)
            if (windows[y][x] < energy)
                return true;
    return false;
}

// Each window holds one of these four pixels, and the same one in each part. So none has less energy than the
// least of their sums. A part of one tap has no such pixels.
static void probe_patch(const struct plan *plan, const struct set *tile, const struct set *part,
                        const struct winograd_patch *patch, float energies[PROBES])
{
    const struct winograd_cut *cut = &plan->cut;
    int64_t height = cut->height > 1 ? tile->count[cut->down] : 0, width = tile->count[cut->across];
    if (part->count[cut->across] == 1 || (part->count[cut->down] == 1 && cut->height > 1))
        return;
    const float *const *upper = patch->pixels + min_int(part->count[cut->down] - 1, height) * cut->width;
    const float *const *lower = patch->pixels + min_int(3, height) * cut->width;
    int64_t left = min_int(part->count[cut->across] - 1, width), right = min_int(3, width);
    const float *probes[PROBES] = {upper[left], upper[right], lower[left], lower[right]};
    plan->kernels->add_energies(probes, patch->channels, energies);
}

// An energy that is not finite means a NaN, an infinity, or a pixel so large that the products could
// overflow.
static bool has_outlier(const struct plan *plan, const struct task *task, const struct set *tile,
                        float energy, const float probed[PROBES])
{
    if (!isfinite(energy) || !plan->probes)
        return !isfinite(energy);
    float needed = energy / MOST_ENERGY_RATIO;
    for (int i = 0; i < PROBES; i++)
        if (probed[i] < needed)
            return has_window_below(plan, task, tile, needed);
    return false;
}

// Adds what some channels give under a part to a tile's results, a line at a time. The block holds their
// filters.
static void convolve_tile(const struct plan *plan, const struct set *tile, const struct set *part,
                          int64_t channel, struct block block)
{
    const struct winograd_cut *cut = &plan->cut;
    const float *patch[PIXELS] = {0}, *rows[TAPS * MAX_PATCH_SIDE];
    struct results results = results_at(block.results, first_row_of(plan, tile), 0);
    int64_t across = part->count[cut->across];
    find_patch(plan, tile, part, channel, patch);
    block.rows = tile->count[cut->across];
    block.a = rows;
    for (int64_t y = 0; y < tile->count[cut->down]; y++) {
        for (int64_t tap = 0; tap < block.segments; tap++)
            for (int64_t x = 0; x < block.rows; x++)
                rows[tap * block.rows + x] = patch[(y + tap / across) * cut->width + x + tap % across];
        block.results = results_at(results, y * plan->row_steps[cut->down], 0);
        block.results.c_stride *= plan->row_steps[cut->across];
        block.results.addend_stride *= plan->row_steps[cut->across];
        plan->kernels->multiply[plan->tile->fma](&block);
    }
}

static void convolve_outliers(const struct plan *plan, const struct task *task)
{
    const struct winograd_cut *cut = &plan->cut;
    int64_t width = plan->tile->columns;
    struct results results = results_at(conv_results(plan->conv), 0, task->column);
    results.silu = false; // it follows for whole lines of tiles
    struct block block = {.columns = task->columns, .b = task->outputs, .next_b = task->outputs};
    for (int64_t k = 0; k < cut->depth; k += block.depth) {
        struct cursor at = cursor_at(cut->parts.sets, k / cut->inputs);
        struct set part = set_at(&cut->parts, &at);
        block.segments = volume(part.count);
        block.depth = min_int(DIRECT_CHANNELS, cut->inputs - k % cut->inputs);
        block.panel_stride = block.segments * block.depth * width;
        block.results = slice_results(results, k == 0, k + block.depth == cut->depth);
        winograd_unpack(cut, &part, width, task->weights + k * width, block.depth, task->columns,
                        task->outputs);
        for (uint64_t rest = task->outliers; rest; rest &= rest - 1) {
            at = cursor_at(cut->tiles.sets, task->first_tile + __builtin_ctzll(rest));
            struct set tile = set_at(&cut->tiles, &at);
            convolve_tile(plan, &tile, &part, task->first_input + k % cut->inputs, block);
        }
    }
}

// ---- The three stages ----

// The processor's own prefetching does not follow six short rows at once.
static int64_t pixels_ahead(const struct plan *plan, int64_t channels)
{
    return plan->cut.tiles.size[WIDTH] * divide_up(CHANNELS_AHEAD, channels);
}

// Returns the tiles that have outliers.
static uint64_t transform_inputs(const struct plan *plan, const struct task *task)
{
    const struct winograd_cut *cut = &plan->cut;
    winograd_input *transform = plan->kernels->winograd_inputs[plan->conv->format.variant];
    struct winograd_patch patch = {.ahead =
                                       pixels_ahead(plan, cut->inputs) * plan->conv->input.strides[WIDTH],
                                   .point_stride = plan->input_stride};
    struct cursor place = cursor_at(cut->tiles.sets, task->first_tile);
    uint64_t outliers = 0;
    for (int64_t i = 0; i < task->tiles; i++, cursor_advance(&place, cut->tiles.sets, 1)) {
        struct set tile = set_at(&cut->tiles, &place);
        float energy = 0, probed[PROBES] = {0};
        patch.points = task->inputs + i * plan->row_floats;
        for (struct cursor at = {0}; !at.image; cursor_advance(&at, cut->parts.sets, 1)) {
            struct set part = set_at(&cut->parts, &at);
            for (int64_t channel = 0; channel < cut->inputs;
                 channel += ZEROS, patch.points += patch.channels) {
                find_patch(plan, &tile, &part, task->first_input + channel, patch.pixels);
                patch.channels = min_int(ZEROS, cut->inputs - channel);
                energy += transform(&patch);
                if (plan->probes)
                    probe_patch(plan, &tile, &part, &patch, probed);
            }
        }
        outliers |= (uint64_t)has_outlier(plan, task, &tile, energy, probed) << i;
    }
    return outliers;
}

static void multiply_points(const struct plan *plan, const struct task *task)
{
    int64_t channels = plan->cut.depth, width = plan->tile->columns;
    // F(4,3) magnifies the rounding of its sums, which grows with their length.
    int64_t most = plan->conv->format.variant == WINOGRAD_4 ? BLOCK_DEPTH / 2 : BLOCK_DEPTH;
    int64_t depth = divide_up(channels, divide_up(channels, most)), k = plan->points * channels;
    const float *rows[MAX_TILES];
    struct block block = {
        .rows = task->tiles,
        .columns = round_up(task->columns, plan->machine->target->lanes),
        .segments = 1,
        .a = rows,
        .next_b = task->weights,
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
            block.next_b = is_last ? task->next_weights : block.b + block.depth * width;
            block.results.c = task->outputs + point * plan->output_stride;
            block.results.addend = channel > 0 ? block.results.c : NULL;
            plan->kernels->multiply[plan->tile->fma](&block);
        }
    }
}

static void finish_rows(const struct plan *plan, const struct task *task, struct range rows, int thread)
{
    const struct conv *conv = plan->conv;
    if (rows.begin == rows.end)
        return;
    if (conv->silu)
        plan->kernels->silu(conv->output + rows.begin * conv->output_stride + task->column,
                            conv->output_stride, rows.end - rows.begin, task->columns);
    call_hook(&conv->epilogue, thread, rows.begin, rows.end - rows.begin, task->column, task->columns);
}

// Finishes the results of `count` tiles along the width, in as few runs of rows as they make.
static void finish_tiles(const struct plan *plan, const struct task *task, struct cursor at, int64_t count,
                         int thread)
{
    const struct comb *comb = &plan->cut.tiles;
    const int outer = plan->cut.across == WIDTH ? plan->cut.down : plan->cut.across;
    const struct set start = set_at(comb, &at);
    int64_t begin = at.at[WIDTH], step = comb->step[WIDTH];
    int64_t line = first_row_of(plan, &start) - start.first[WIDTH];
    struct range run = {0};
    for (int64_t y = 0; y < start.count[outer]; y++, line += plan->row_steps[outer]) {
        // Neighbouring tiles interleave their results, or with a step of 1 follow one another.
        for (int64_t i = begin, together; i < begin + count; i += together) {
            together = step == 1 ? count : min_int(step - i % step, begin + count - i);
            int64_t x = i / step * comb->size[WIDTH] * step + i % step;
            int64_t length = step == 1 ? count * comb->size[WIDTH] : together;
            for (int64_t left = step == 1 ? 1 : comb->size[WIDTH]; left > 0 && x < comb->places[WIDTH];
                 left--, x += step) {
                if (run.end != line + x) {
                    finish_rows(plan, task, run, thread);
                    run.begin = line + x;
                }
                run.end = line + min_int(x + length, comb->places[WIDTH]);
            }
        }
    }
    finish_rows(plan, task, run, thread);
}

static void transform_outputs(const struct plan *plan, const struct task *task, int thread)
{
    const struct conv *conv = plan->conv;
    const struct winograd_cut *cut = &plan->cut;
    struct winograd_tile tile = {
        .point_stride = plan->output_stride,
        .channels = task->columns,
        .line_rows = plan->row_steps[cut->down],
        .pixel_rows = plan->row_steps[cut->across],
        .ahead = pixels_ahead(plan, task->columns),
    };
    struct cursor at = cursor_at(cut->tiles.sets, task->first_tile);
    for (int64_t i = 0; i < task->tiles;) {
        const struct cursor start = at;
        int64_t count = min_int(task->tiles - i, cut->tiles.sets[WIDTH] - at.at[WIDTH]);
        for (int64_t end = i + count; i < end; i++, cursor_advance(&at, cut->tiles.sets, 1)) {
            if (task->outliers >> i & 1)
                continue;
            struct set set = set_at(&cut->tiles, &at);
            tile.points = task->outputs + i * plan->column_floats;
            tile.height = set.count[cut->down];
            tile.width = set.count[cut->across];
            tile.results = results_at(conv_results(conv), first_row_of(plan, &set), task->column);
            plan->kernels->winograd_outputs[conv->format.variant](&tile);
        }
        if (conv->silu || conv->epilogue.hook)
            finish_tiles(plan, task, start, count, thread);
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
    int64_t block = index / plan->column_parts, column_part = index % plan->column_parts;
    int64_t group = block / plan->tile_parts, tile_part = block % plan->tile_parts;
    int64_t width = plan->tile->columns, panel_floats = plan->points * plan->cut.depth * width;
    int64_t panel = part_start(plan->panels, plan->column_parts, column_part);
    int64_t panel_end = part_start(plan->panels, plan->column_parts, column_part + 1);
    const float *weights = plan->conv->packed + group * plan->panels * panel_floats;
    struct task task = {
        .first_tile = part_start(plan->tiles, plan->tile_parts, tile_part),
        .first_input = group * plan->cut.inputs,
        .column = group * plan->cut.outputs + panel * width,
        .columns = min_int(panel_end * width, plan->cut.outputs) - panel * width,
        .weights = weights + panel * panel_floats,
        .next_weights = weights + panel_end % plan->panels * panel_floats,
        .inputs = workspace->floats,
        .outputs = workspace->floats + plan->points * plan->input_stride,
    };
    task.tiles = part_start(plan->tiles, plan->tile_parts, tile_part + 1) - task.first_tile;
    if (workspace->tile_part != block)
        workspace->outliers = transform_inputs(plan, &task);
    workspace->tile_part = block;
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
    spread(machine->pool, threads, conv->shape.groups * plan.tile_parts * plan.column_parts, run_task, &plan);
}

const struct conv_algorithm conv_winograd = {winograd_packed_floats, winograd_pack, scratch_bytes, run};
