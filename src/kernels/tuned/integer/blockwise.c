// A product of float32 rows with weights of 4 or 8 bits, whose scales change along the depth.
//
// The depth goes in runs that lie within a block. A panel holds each run's scales and perhaps zero points, in
// 16 bits if that is exact, and then the words. Weights are unsigned, and 2 bits are stored as 4. Any levels
// come before the panels.
#include <math.h>
#include <string.h>

#include "kernels/tuned/integer/driver.h"

enum {
    LONGEST_FLOAT_RUN = 128,
    MAX_ROWS = 256,
    TOTAL_BYTES = sizeof(float) * MAX_ROWS * BLOCK_COLUMNS,
    ROWS_SHARE = 2, // a task's rows may fill this part of L2
    // For a lone strip of rows, which waits for memory. From further ahead, more of its first panel comes
    // unasked, and more of another thread's is fetched in vain.
    STREAM_AHEAD = 6 << 10,
};

// What makes the weights unsigned, with the middle of their range at that of the packed ones.
static int code_offset(const struct weight_matrix *weights)
{
    return blockwise_centre(weights->bits > 4 ? 8 : 4) - (weights->is_signed ? 0 : 1 << (weights->bits - 1));
}

static uint32_t code_at(const struct weight_matrix *weights, int64_t step, int64_t column)
{
    int64_t row = step >> __builtin_ctz((unsigned)weights->per_byte);
    int code =
        ((const uint8_t *)weights->data)[row * weights->channel_stride + column * weights->column_stride];
    int sign = weights->is_signed ? 1 << (weights->bits - 1) : 0;
    code = code >> (step & (weights->per_byte - 1)) * weights->bits & ((1 << weights->bits) - 1);
    return (uint32_t)((code ^ sign) - sign + code_offset(weights));
}

static float parameter_at(const struct weight_parameters *parameters, int64_t block, int64_t column)
{
    return load_weight(parameters->data,
                       block * parameters->block_stride + column * parameters->column_stride);
}

static int64_t count_blocks(const struct conv_shape *shape, const struct weight_matrix *weights)
{
    return divide_up(shape->input_channels, weights->block);
}

// The bits of the half that equals x, or -1 if none does.
static int as_half(ingot_type type, float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    if (type == INGOT_BFLOAT16)
        return bits & 0xffff ? -1 : (int)(bits >> 16);
    int sign = (int)(bits >> 31 << 15);
    float steps = fabsf(x) * 0x1p24F; // of a denormal float16
    if (steps < 1024)
        return steps == (float)(int)steps ? sign | (int)steps : -1;
    return fabsf(x) <= 65504 && !(bits & 0x1fff) ? sign | (int)((bits << 1 >> 14) - ((127 - 15) << 10)) : -1;
}

// Zero points always do.
static bool scales_fit(ingot_type type, const struct conv_shape *shape, const struct weight_matrix *weights)
{
    for (int64_t column = 0, blocks = count_blocks(shape, weights); column < shape->output_channels; column++)
        for (int64_t block = 0; block < blocks; block++)
            if (as_half(type, parameter_at(&weights->scales, block, column)) < 0)
                return false;
    return true;
}

// Whether no int32 times one of them overflows.
static bool scales_are_safe(const struct conv_shape *shape, const struct weight_matrix *weights)
{
    for (int64_t column = 0, blocks = count_blocks(shape, weights); column < shape->output_channels; column++)
        for (int64_t block = 0; block < blocks; block++)
            if (fabsf(parameter_at(&weights->scales, block, column)) > 0x1p96F)
                return false;
    return true;
}

struct weight_format blockwise_choose(const struct target *target, const struct conv_shape *shape,
                                      const struct weight_matrix *weights)
{
    struct weight_format format = {INTEGER_BLOCKWISE, best_tile(target, INGOT_UINT8, shape->output_channels),
                                   .merged_groups = 1, .bits = weights->bits > 4 ? 8 : 4};
    format.halves = scales_fit(INGOT_BFLOAT16, shape, weights)  ? INGOT_BFLOAT16
                    : scales_fit(INGOT_FLOAT16, shape, weights) ? INGOT_FLOAT16
                                                                : INGOT_UNDEFINED;
    format.has_levels = weights->levels != NULL;
    bool takes_bytes = weights->allows_bytes && !weights->levels &&
                       (format.halves == INGOT_FLOAT16 || scales_are_safe(shape, weights));
    format.run = takes_bytes ? tile_of(format)->longest_runs[format.bits / 8] : 0;
    if (format.run == 0) {
        format.tile = best_tile(&(struct target){.isa = target->isa}, INGOT_UINT8, shape->output_channels);
        format.run = LONGEST_FLOAT_RUN;
        format.has_float_rows = true;
    }
    while (weights->block % format.run != 0)
        format.run /= 2;
    for (int64_t column = 0; column < shape->output_channels && !format.has_zeros && !format.has_levels;
         column++)
        for (int64_t block = count_blocks(shape, weights) - 1; block >= 0; block--)
            format.has_zeros |= parameter_at(&weights->zeros, block, column) !=
                                (float)(blockwise_centre(format.bits) - code_offset(weights));
    return format;
}

int64_t blockwise_header_bytes(const struct conv_shape *shape, struct weight_format format)
{
    int64_t count = divide_up(shape->input_channels, format.run) * (1 + format.has_zeros);
    return count * tile_of(format)->columns * (int64_t)float_bytes(format.halves);
}

static int64_t panel_bytes(const struct conv_shape *shape, struct weight_format format)
{
    return blockwise_header_bytes(shape, format) +
           round_up(shape->input_channels, format.run) * format.bits / 8 * tile_of(format)->columns;
}

static int64_t panel_offset(const struct conv_shape *shape, struct weight_format format, int64_t panel)
{
    return (format.has_levels ? LEVELS * (int64_t)sizeof(float) : 0) + panel * panel_bytes(shape, format);
}

static size_t packed_bytes(const struct packing *packing)
{
    int64_t panels = divide_up(packing->shape->output_channels, packing->tile->columns);
    return (size_t)round_up(panel_offset(packing->shape, packing->format, panels), LINE_BYTES);
}

// ---- Packing ----

// The weights from this step of the depth on, the first in the lowest bits.
static uint32_t word_at(const struct packing *packing, int64_t step, int64_t column)
{
    const struct weight_matrix *weights = packing->weights;
    int bits = packing->format.bits, per_byte = weights->per_byte;
    int64_t count = min_int(packing->shape->input_channels - step, 32 / bits);
    uint32_t word = 0;
    if (count * bits == 32 && weights->bits * per_byte == 8 && weights->bits == bits &&
        weights->channel_stride == 1 && !weights->is_signed) {
        memcpy(&word, (const char *)weights->data + column * weights->column_stride + step * bits / 8,
               sizeof word);
        return word;
    }
    for (int64_t i = 0; i < count; i++)
        word |= code_at(weights, step + i, column) << i * bits;
    return word;
}

static void put_parameter(ingot_type halves, void *panel, int64_t place, float x)
{
    if (halves)
        ((uint16_t *)panel)[place] = (uint16_t)as_half(halves, x);
    else
        ((float *)panel)[place] = x;
}

static void pack_column(const struct packing *packing, int64_t column, char *panel, int64_t place)
{
    const struct weight_matrix *weights = packing->weights;
    const struct weight_format format = packing->format;
    const int64_t width = packing->tile->columns, per_word = 32 / format.bits;
    const int shift = code_offset(weights) - (format.has_float_rows ? 0 : blockwise_centre(format.bits));
    uint32_t *target = (uint32_t *)(panel + blockwise_header_bytes(packing->shape, format)) + place;
    for (int64_t step = 0; step < packing->shape->input_channels; place += (1 + format.has_zeros) * width) {
        int64_t block = step / weights->block;
        put_parameter(format.halves, panel, place, parameter_at(&weights->scales, block, column));
        if (format.has_zeros)
            put_parameter(format.halves, panel, place + width,
                          parameter_at(&weights->zeros, block, column) + (float)shift);
        for (int64_t end = step + format.run; step < end; step += per_word, target += width)
            *target = word_at(packing, step, column);
    }
}

static void pack_panel(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    int64_t width = packing->tile->columns;
    int64_t bytes = panel_bytes(packing->shape, packing->format);
    int64_t columns = min_int(width, packing->shape->output_channels - index * width);
    char *panel = (char *)packing->packed + panel_offset(packing->shape, packing->format, index);
    if (columns < width)
        memset(panel, 0, (size_t)bytes);
    for (int64_t i = 0; i < columns; i++)
        pack_column(packing, index * width + i, panel, i);
}

static void pack(struct pool *pool, struct packing *packing)
{
    int64_t bytes = (int64_t)packed_bytes(packing);
    memset((char *)packing->packed + bytes - LINE_BYTES, 0, LINE_BYTES); // which the panels may not fill
    if (packing->format.has_levels)
        memcpy(packing->packed, packing->weights->levels, LEVELS * sizeof(float));
    run_packing(pool, bytes / WORD_BYTES, divide_up(packing->shape->output_channels, packing->tile->columns),
                pack_panel, packing);
}

// ---- Running ----

static int64_t padded_depth(const struct integer_plan *plan)
{
    return round_up(plan->channels, plan->product.format.run);
}

static int64_t staged_row_bytes(const struct integer_plan *plan)
{
    const struct weight_format *format = &plan->product.format;
    int64_t depth = padded_depth(plan);
    return format->has_float_rows ? depth * (int64_t)sizeof(float) + LINE_BYTES
                                  : depth + depth / format->run * (int64_t)sizeof(struct run_terms);
}

static int64_t prepare(struct integer_plan *plan)
{
    int64_t rows = plan->machine->target->l2_bytes / ROWS_SHARE / staged_row_bytes(plan);
    return min_int(max_int(rows, BLOCK_ROWS), MAX_ROWS);
}

static double thread_bytes(const struct integer_plan *plan)
{
    return BLOCK_BYTES + TOTAL_BYTES + WIDENED_BYTES +
           2 * room_for((double)padded_depth(plan) * sizeof(float)) +
           room_for((double)volume(plan->largest.count) * (double)staged_row_bytes(plan));
}

static const float *padded_row(const struct integer_plan *plan, const float *row, float *copy)
{
    int64_t stride = plan->product.input.column_stride;
    for (int64_t k = 0; k < plan->channels; k++)
        copy[k] = row[k * stride];
    memset(copy + plan->channels, 0, (size_t)(padded_depth(plan) - plan->channels) * sizeof *copy);
    return copy;
}

static void stage_rows(struct integer_task *task, int64_t first_row, int64_t rows,
                       struct blockwise_tile *tile)
{
    const struct integer_plan *plan = task->plan;
    const struct matrix *input = &plan->product.input;
    const float *first = (const float *)task->input + first_row * input->row_stride;
    bool is_whole = input->column_stride == 1 && padded_depth(plan) == plan->channels;
    tile->a = (const char *)first;
    tile->row_bytes = input->row_stride * (int64_t)sizeof *first;
    if (tile->format.has_float_rows && is_whole)
        return;
    tile->row_bytes = staged_row_bytes(plan);
    float *copy = take_memory(task, padded_depth(plan) * (int64_t)sizeof *copy);
    char *staged = take_memory(task, rows * tile->row_bytes);
    tile->a = staged;
    for (int64_t i = 0; i < rows; i++, staged += tile->row_bytes) {
        const float *row = first + i * input->row_stride;
        if (tile->format.has_float_rows)
            padded_row(plan, row, (float *)staged);
        else
            plan->kernels->quantize_runs(
                staged, is_whole ? row : padded_row(plan, row, copy), tile->runs, tile->format.run,
                input_shift(plan->tile) - blockwise_centre(tile->format.bits), tile->format.bits);
    }
}

// A run's sum of huge inputs may overflow before it is scaled. Such a row is multiplied again, made smaller.
static void mend_overflows(struct integer_task task, const struct blockwise_tile *tile)
{
    const float headroom = 0x1p16F; // over a run's length times the largest weight
    int64_t depth = padded_depth(task.plan);
    float *smaller = take_memory(&task, depth * (int64_t)sizeof *smaller);
    for (int64_t row = 0; row < tile->rows; row++) {
        _Alignas(LINE_BYTES) float again[BLOCK_COLUMNS];
        float *totals = tile->totals + row * BLOCK_COLUMNS;
        quad all = {0};
        for (int i = 0; i < tile->columns; i += 2 * QUAD) // which the narrowest panel fills
            all += load_quad(totals, i) + load_quad(totals, i + QUAD);
        if (isfinite(all[0] + all[1] + all[2] + all[3]))
            continue;
        for (int64_t k = 0; k < depth; k++)
            smaller[k] = ((const float *)(tile->a + row * tile->row_bytes))[k] / headroom;
        struct blockwise_tile lone = *tile;
        lone.rows = 1;
        lone.a = (const char *)smaller;
        lone.totals = again;
        task.plan->kernels->blockwise_floats(&lone);
        for (int64_t i = 0; i < tile->columns; i++)
            totals[i] = isfinite(totals[i]) ? totals[i] : again[i] * headroom;
    }
}

static void finish_tile(const struct integer_task *task, const struct blockwise_tile *tile,
                        const struct column_terms *terms, int32_t *block, int64_t first_row, int64_t column)
{
    for (int64_t row = 0; row < tile->rows; row += BLOCK_ROWS) {
        int64_t rows = min_int(BLOCK_ROWS, tile->rows - row);
        struct destination to = destination_at(task, terms, block, first_row + row, column);
        task->plan->kernels->finish(&to, (const int32_t *)tile->totals + row * BLOCK_COLUMNS, 0, rows, 0,
                                    tile->columns);
        report_block(task, block, first_row + row, rows, column, tile->columns);
    }
}

static void run(struct integer_task *task)
{
    const struct integer_plan *plan = task->plan;
    const struct integer_product *product = &plan->product;
    int64_t rows = volume(task->box.count), first_row = box_row(&task->box, plan->window.output);
    int32_t *sums = take_memory(task, BLOCK_BYTES);
    struct blockwise_tile tile = {.format = product->format,
                                  .runs = padded_depth(plan) / product->format.run,
                                  .levels = (const float *)task->packed,
                                  .panel_bytes = panel_bytes(&product->shape, product->format),
                                  .header_bytes = blockwise_header_bytes(&product->shape, product->format)};
    tile.totals = take_memory(task, TOTAL_BYTES);
    tile.widened = take_memory(task, WIDENED_BYTES);
    stage_rows(task, first_row, rows, &tile);
    const char *a = tile.a;
    int64_t words = tile.runs * tile.format.run * tile.format.bits / 32;
    tile.ahead_step = divide_up(tile.panel_bytes, words * divide_up(rows, plan->tile->rows));
    int64_t ahead =
        rows <= plan->tile->rows ? STREAM_AHEAD : BLOCK_COLUMNS / plan->tile->columns * tile.panel_bytes;
    blockwise_multiply *multiply =
        tile.format.has_float_rows ? plan->kernels->blockwise_floats : plan->dot->blockwise;
    struct column_terms terms;
    for (int64_t column = task->column_begin; column < task->column_end; column += BLOCK_COLUMNS) {
        if (is_cancelled(MUCH_WORK))
            return;
        tile.columns = min_int(BLOCK_COLUMNS, task->column_end - column);
        tile.panels = task->packed + panel_offset(&product->shape, tile.format, column / plan->tile->columns);
        tile.ahead = (uintptr_t)tile.panels + (uintptr_t)ahead;
        find_terms(task, column, tile.columns, NULL, 0, &terms);
        for (int64_t row = 0; row < rows; row += tile.rows) {
            tile.rows = tile.format.has_float_rows ? rows : block_rows(rows - row);
            tile.a = a + row * tile.row_bytes;
            struct destination to = destination_at(task, &terms, sums, first_row + row, column);
            tile.results = (uintptr_t)to.output;
            tile.result_step = to.output_step;
            tile.ahead = multiply(&tile);
            if (tile.format.has_float_rows)
                mend_overflows(*task, &tile);
            finish_tile(task, &tile, &terms, sums, first_row + row, column);
        }
    }
}

const struct integer_method integer_blockwise = {packed_bytes, pack, prepare, thread_bytes, run};
