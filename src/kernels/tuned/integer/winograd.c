// Winograd's F(4,3) in integers, which is exact.
//
// The filter's transform is scaled to whole numbers, so that both it and the input's fit in 16 bits and the
// results come out 576 times too large. All that follows wraps in 32 bits. As 576 is 9 x 64, and 9 has an
// inverse there, a result is recovered if it fits in 26 bits. The weights' magnitudes prove that it does.
//
// The packed weights are sum(w) for each column, then for each block of columns and each point its panels.
#include <stdlib.h>
#include <string.h>

#include "kernels/tuned/integer/driver.h"

enum {
    LARGEST_RESULT = (1 << 25) - 1,
    LARGEST_WEIGHT = INT16_MAX / (12 * 12),
    CHANNEL_STEP = 32, // of the input transform
    MAX_TILES = 56,    // the sums of their points for one block of columns fill half of a 1 MiB L2
    // A line more between points, or all 36 would fall in the same sets of the cache.
    POINT_GAP = LINE_BYTES,
};

bool winograd_is_exact(const struct conv_shape *shape, const struct weight_matrix *weights)
{
    for (int64_t column = 0; column < shape->output_channels; column++) {
        int64_t total = 0;
        int zero = weight_zero(weights, column), largest = 0;
        for (int64_t channel = 0; channel < shape->input_channels; channel++) {
            for (int tap = 0; tap < 9; tap++) {
                int magnitude = abs(weight_at(weights, column, channel, tap) - zero);
                total += magnitude;
                largest = magnitude > largest ? magnitude : largest;
            }
        }
        if (largest > LARGEST_WEIGHT || total * CENTRE > LARGEST_RESULT)
            return false;
    }
    return true;
}

static int64_t words_of_point(const struct conv_shape *shape)
{
    return divide_up(shape->input_channels, 2);
}

static int64_t panels_at(const struct conv_shape *shape)
{
    return round_up(shape->output_channels, BLOCK_COLUMNS) * (int64_t)sizeof(int32_t);
}

static size_t packed_bytes(const struct packing *packing)
{
    const struct conv_shape *shape = packing->shape;
    int64_t words = POINTS * words_of_point(shape) * round_up(shape->output_channels, packing->tile->lanes);
    return (size_t)(panels_at(shape) + words * WORD_BYTES);
}

// Lavin and Gray's G times 24, but for its last row, which the output transform doubles.
static void transform_filter(const int *g, int64_t step, int *points, int64_t point_step)
{
    int first = g[0], middle = g[step], last = g[2 * step];
    const int all[PATCH_SIDE] = {6 * first,
                                 -4 * (first + middle + last),
                                 -4 * (first - middle + last),
                                 first + 2 * middle + 4 * last,
                                 first - 2 * middle + 4 * last,
                                 12 * last};
    for (int i = 0; i < PATCH_SIDE; i++)
        points[i * point_step] = all[i];
}

static void pack_panel(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    const struct conv_shape *shape = packing->shape;
    int64_t first = index * packing->tile->columns, block = first - first % BLOCK_COLUMNS;
    int64_t width = panel_width(packing->tile, first, shape->output_channels), words = words_of_point(shape);
    int64_t block_width =
        min_int(BLOCK_COLUMNS, round_up(shape->output_channels - block, packing->tile->lanes));
    int16_t *panel = (int16_t *)((char *)packing->packed + panels_at(shape)) +
                     2 * words * (block * POINTS + first - block);
    int32_t *sums = (int32_t *)packing->packed + first;
    for (int64_t pair = 0; pair < 2 * words * width; pair++) {
        int64_t column = pair / 2 % width, channel = pair / 2 / width * 2 + pair % 2;
        int filter[9] = {0}, half[3 * PATCH_SIDE], points[POINTS];
        for (int tap = 0;
             tap < 9 && first + column < shape->output_channels && channel < shape->input_channels; tap++) {
            filter[tap] = weight_at(packing->weights, first + column, channel, tap) -
                          weight_zero(packing->weights, first + column);
            sums[column] += filter[tap];
        }
        for (int x = 0; x < 3; x++)
            transform_filter(filter + x, 3, half + x, 3);
        for (int64_t y = 0; y < PATCH_SIDE; y++)
            transform_filter(half + 3 * y, 1, points + PATCH_SIDE * y, 1);
        for (int64_t point = 0; point < POINTS; point++)
            panel[2 * point * words * block_width + pair] = (int16_t)points[point];
    }
}

static void pack(struct pool *pool, struct packing *packing)
{
    memset(packing->packed, 0, (size_t)panels_at(packing->shape));
    run_packing(pool, (int64_t)packed_bytes(packing) / WORD_BYTES,
                divide_up(packing->shape->output_channels, packing->tile->columns), pack_panel, packing);
}

// A task's rows are tiles, whose patches are windows of 6 that lie 4 apart.
static int64_t prepare(struct integer_plan *plan)
{
    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        plan->window.kernel[axis] = PATCH_SIDE;
        plan->window.stride[axis] = TILE_SIDE;
        plan->window.output[axis] = divide_up(plan->window.output[axis], TILE_SIDE);
    }
    int64_t tile_bytes =
        POINTS * (plan->channels * (int64_t)sizeof(int16_t) + (int64_t)BLOCK_COLUMNS * WORD_BYTES);
    return min_int(max_int(plan->machine->target->l2_bytes * 3 / 4 / tile_bytes, MAX_TILES / 3), MAX_TILES);
}

struct sizes {
    int64_t row, input_point, sum_point; // in bytes
};

static struct sizes sizes_for(const struct integer_plan *plan, int64_t tiles)
{
    int64_t row = round_up(plan->channels, CHANNEL_STEP) * (int64_t)sizeof(int16_t);
    return (struct sizes){row, tiles * row + POINT_GAP, tiles * BLOCK_COLUMNS * WORD_BYTES + POINT_GAP};
}

static double thread_bytes(const struct integer_plan *plan)
{
    struct sizes sizes = sizes_for(plan, volume(plan->largest.count));
    return staging_bytes(plan, true) + (double)(POINTS * (sizes.input_point + sizes.sum_point)) +
           TILE_SIDE * BLOCK_BYTES;
}

// Transforms the sums of one line of tiles, some at a time, and finishes the lines of pixels that they cover.
static void finish_tiles(const struct integer_task *task, const struct column_terms *terms,
                         struct integer_points points, int64_t line, int64_t column)
{
    enum { TILES = BLOCK_ROWS / TILE_SIDE };
    const struct box *box = &task->box;
    const int64_t *sizes = task->plan->product.shape.window.output;
    int32_t *sums = points.sums;
    int64_t top = (box->first[HEIGHT] + line) * TILE_SIDE;
    points.points += line * box->count[WIDTH] * BLOCK_COLUMNS;
    for (int64_t first = 0; first < box->count[WIDTH]; first += TILES) {
        int64_t tiles = min_int(TILES, box->count[WIDTH] - first),
                left = (box->first[WIDTH] + first) * TILE_SIDE;
        for (int64_t tile = 0; tile < tiles; tile++, points.points += BLOCK_COLUMNS) {
            points.sums = sums + tile * TILE_SIDE * BLOCK_COLUMNS;
            task->plan->kernels->winograd_output(&points);
        }
        for (int64_t y = top; y < min_int(top + TILE_SIDE, sizes[HEIGHT]); y++) {
            int32_t *block = sums + (y - top) * points.line_stride;
            int64_t row = (box->first[DEPTH] * sizes[HEIGHT] + y) * sizes[WIDTH] + left;
            int64_t rows = min_int(tiles * TILE_SIDE, sizes[WIDTH] - left);
            struct destination to = destination_at(task, terms, block, row, column);
            task->plan->kernels->finish(&to, block, 0, rows, 0, points.columns);
            report_block(task, block, row, rows, column, points.columns);
        }
    }
}

static void run(struct integer_task *task)
{
    const struct integer_plan *plan = task->plan;
    int64_t tiles = volume(task->box.count), words = words_of_point(&plan->product.shape);
    struct sizes sizes = sizes_for(plan, tiles);
    struct staged staged = stage_windows(task, true);
    char *inputs = take_memory(task, POINTS * sizes.input_point);
    char *point_sums = take_memory(task, POINTS * sizes.sum_point);
    for (int64_t tile = 0; tile < tiles; tile++) {
        struct integer_patch patch = {staged.rows[tile], plan->channels, staged.offsets[1],
                                      (int16_t *)(inputs + tile * sizes.row), sizes.input_point / 2};
        plan->kernels->winograd_input(&patch);
        staged.rows[tile] = (const uint8_t *)patch.points;
    }

    struct column_terms terms;
    int64_t offset;
    struct integer_block block = {
        .rows = tiles,
        .segments = 1,
        .words = words,
        .a = staged.rows,
        .offsets = &offset,
        .ahead_step =
            divide_up((int64_t)plan->tile->columns * WORD_BYTES, divide_up(tiles, plan->tile->rows)),
    };
    struct integer_points points = {.points = (const int32_t *)point_sums,
                                    .point_stride = sizes.sum_point / WORD_BYTES,
                                    .start = terms.start,
                                    .sums = take_memory(task, (int64_t)TILE_SIDE * BLOCK_BYTES),
                                    .line_stride = (int64_t)BLOCK_ROWS * BLOCK_COLUMNS};
    for (int64_t column = task->column_begin; column < task->column_end; column += BLOCK_COLUMNS) {
        if (is_cancelled(MUCH_WORK))
            return;
        points.columns = block.columns = min_int(BLOCK_COLUMNS, task->column_end - column);
        block.panels = task->packed + panels_at(&plan->product.shape) + column * POINTS * words * WORD_BYTES;
        int64_t point_bytes = round_up(block.columns, plan->tile->lanes) * words * WORD_BYTES;
        for (int64_t point = 0; point < POINTS; point++, block.panels += point_bytes) {
            offset = point * sizes.input_point;
            block.to.output = point_sums + point * sizes.sum_point;
            block.ahead = (uintptr_t)block.panels + (uintptr_t)point_bytes;
            plan->dot->multiply_pairs(&block);
        }
        find_terms(task, column, block.columns, (const int32_t *)task->packed, task->zero - CENTRE, &terms);
        for (int64_t line = 0; line < task->box.count[HEIGHT]; line++)
            finish_tiles(task, &terms, points, line, column);
    }
}

const struct integer_method integer_winograd = {packed_bytes, pack, prepare, thread_bytes, run};
