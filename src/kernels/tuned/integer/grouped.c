// Convolution in narrow groups. A vector holds the words of several groups as they lie in a pixel, and each
// lane multiplies its own, so no product is with a zero. Between turns each sum moves to the next lane of its
// group, until it has met all the group's words.
//
// A word holds n channels: four bytes, or two 16-bit numbers. A panel is a vector of them, and has as many
// columns, in n vectors of sums. The packed weights are sum(w - zw) for each column, and then each panel's
// words: [turns][taps][n][lanes].
#include <string.h>

#include "kernels/tuned/integer/driver.h"

enum { TASK_BYTES = 1 << 16 }; // of the staged input

// A tile that widens gains even on groups as wide as its own panels, which are too few uses for short runs.
bool grouped_takes(const struct conv_shape *shape, struct weight_format format)
{
    const struct tile *tile = tile_of(format);
    int64_t width = shape->input_channels / shape->groups;
    return shape->groups > 1 && shape->input_channels == shape->output_channels && width >= WORD_BYTES &&
           (width & (width - 1)) == 0 && width <= (int64_t)numbers_in_word(format) * tile->lanes &&
           width < tile->columns + (tile->dot == DOT_WIDENED);
}

static int64_t panels_at(const struct conv_shape *shape)
{
    return round_up(shape->output_channels, BLOCK_COLUMNS) * (int64_t)sizeof(int32_t);
}

static int64_t column_bytes(const struct conv_shape *shape, struct weight_format format)
{
    return shape->input_channels / shape->groups * volume(shape->window.kernel) * WORD_BYTES /
           numbers_in_word(format);
}

static size_t packed_bytes(const struct packing *packing)
{
    const struct conv_shape *shape = packing->shape;
    return (size_t)(panels_at(shape) +
                    round_up(shape->output_channels, BLOCK_COLUMNS) * column_bytes(shape, packing->format));
}

static void pack(struct pool *pool, struct packing *packing)
{
    (void)pool;
    const struct conv_shape *shape = packing->shape;
    const int n = numbers_in_word(packing->format), bits = 32 / n;
    int64_t lanes = packing->tile->lanes, turns = shape->input_channels / shape->groups / n;
    int64_t taps = volume(shape->window.kernel), panel_columns = n * lanes;
    uint32_t *sums = memset(packing->packed, 0, packed_bytes(packing));
    uint32_t *panels = sums + panels_at(shape) / WORD_BYTES;
    for (int64_t column = 0; column < shape->output_channels; column++) {
        int64_t home = column % panel_columns / n;
        int zero = weight_zero(packing->weights, column);
        uint32_t *words = panels + (column - column % panel_columns) * turns * taps + column % n * lanes;
        for (int64_t turn = 0; turn < turns; turn++) {
            int64_t word = (home - turn) & (turns - 1), lane = (home & -turns) + word;
            for (int64_t tap = 0; tap < taps; tap++, words += panel_columns) {
                for (int i = 0; i < n; i++) {
                    uint32_t weight =
                        (uint32_t)(weight_at(packing->weights, column, word * n + i, tap) - zero);
                    sums[column] += weight;
                    words[lane] |= (weight & ((1U << bits) - 1)) << i * bits;
                }
            }
        }
    }
}

static int64_t prepare(struct integer_plan *plan)
{
    return max_int(TASK_BYTES / plan->channels / volume(plan->window.stride), BLOCK_ROWS);
}

static double thread_bytes(const struct integer_plan *plan)
{
    bool by_pairs = numbers_in_word(plan->product.format) == 2;
    return BLOCK_BYTES + staging_bytes(plan, true) +
           room_for(by_pairs ? 2 * staged_copy_bytes(plan, true) : 0);
}

static void run(struct integer_task *task)
{
    const struct integer_plan *plan = task->plan;
    const struct conv_shape *shape = &plan->product.shape;
    int n = numbers_in_word(plan->product.format), size = WORD_BYTES / n;
    int64_t rows = volume(task->box.count), first_row = box_row(&task->box, plan->window.output);
    int32_t *sums = take_memory(task, BLOCK_BYTES);
    struct staged staged = stage_windows(task, true);
    if (n == 2) {
        int16_t *wide = take_memory(task, size * (staged.copy_bytes + LINE_BYTES));
        plan->kernels->widen(wide, staged.copy, staged.copy_bytes, task->zero);
        move_windows(task, &staged, wide, size);
    }
    struct column_terms terms;
    struct grouped_block block = {.segments = staged.segments,
                                  .width = plan->window.kernel[WIDTH],
                                  .pixel_bytes = plan->channels * size,
                                  .turns = plan->channels / shape->groups / n,
                                  .offsets = staged.offsets};
    for (int64_t column = task->column_begin; column < task->column_end; column += BLOCK_COLUMNS) {
        if (is_cancelled(MUCH_WORK))
            return;
        block.columns = min_int(BLOCK_COLUMNS, task->column_end - column);
        block.first = column * size;
        block.panels = task->packed + panels_at(shape) + column * column_bytes(shape, plan->product.format);
        find_terms(task, column, block.columns, (const int32_t *)task->packed,
                   n == 2 ? 0 : task->zero - input_shift(plan->tile), &terms);
        for (int64_t row = 0; row < rows; row += block.rows) {
            block.rows = block_rows(rows - row);
            block.a = staged.rows + row;
            block.to = destination_at(task, &terms, sums, first_row + row, column);
            (n == 2 ? plan->kernels->grouped_pairs : plan->dot->grouped)(&block);
            report_block(task, sums, first_row + row, block.rows, column, block.columns);
        }
    }
}

const struct integer_method integer_grouped = {packed_bytes, pack, prepare, thread_bytes, run};
