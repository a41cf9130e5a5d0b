// Packs matrices into panels.
#include "kernels/tuned/pack.h"

#include "kernels/tuned/kernels.h"

enum {
    SHARED_FLOATS = 1 << 15, // less is packed before a worker wakes
    TASK_COLUMNS = 192,      // whole panels of every width
    COPY_STEP = 2 * QUAD,
    BAND_ROWS = 32, // of a row-major source, read across all of a task's panels
};

typedef uint32_t quad_bits __attribute__((vector_size(16)));

// Four columns that are each contiguous. Returns the rows done.
static int64_t transpose_quads(const void *source, int64_t stride, int64_t rows, float *target, int64_t width)
{
    int64_t row = 0;
    for (; row + QUAD <= rows; row += QUAD, target += QUAD * width)
        store_transposed(target, width, load_quad(source, row), load_quad(source, stride + row),
                         load_quad(source, 2 * stride + row), load_quad(source, 3 * stride + row));
    return row;
}

static void pack_column(const struct unpacked *source, int64_t column, float *target, int64_t width)
{
    const void *data = weights_at(source->data, column * source->column_stride);
    for (int64_t row = 0, rows = source->rows, down = source->row_stride; row < rows; row++)
        target[row * width] = load_weight(data, row * down);
}

static void pack_quads(const struct unpacked *source, int64_t column, float *target, int64_t width)
{
    int64_t rows = source->rows, down = source->row_stride, across = source->column_stride, row = 0;
    const void *data = weights_at(source->data, column * across);
    if (down == 1)
        row = transpose_quads(data, across, rows, target, width);
    for (; row < rows; row++) {
        int64_t at = row * down;
        store_quad(target + row * width,
                   (quad){load_weight(data, at), load_weight(data, at + across),
                          load_weight(data, at + 2 * across), load_weight(data, at + 3 * across)});
    }
}

static void gather_panel(const struct unpacked *source, int64_t first, int64_t columns, float *panel,
                         int64_t width)
{
    if (columns < width)
        memset(panel, 0, (size_t)(source->rows * width) * sizeof *panel);
    int64_t i = 0;
    for (; i + QUAD <= columns; i += QUAD)
        pack_quads(source, first + i, panel + i, width);
    for (; i < columns; i++)
        pack_column(source, first + i, panel + i, width);
}

// The columns are a multiple of COPY_STEP.
static void copy_rows(const void *source, int64_t stride, int64_t rows, int64_t columns, float *panel,
                      int64_t width)
{
    if (columns < width)
        memset(panel, 0, (size_t)(rows * width) * sizeof *panel);
    for (int64_t row = 0; row < rows; row++, panel += width)
        for (int64_t i = 0; i < columns; i += COPY_STEP)
            memcpy(panel + i, weights_at(source, row * stride + i), COPY_STEP * sizeof *panel);
}

static void scale_panel(const float *scale, int64_t columns, int64_t rows, float *panel, int64_t width)
{
    float factors[MAX_TILE_COLUMNS] = {0};
    memcpy(factors, scale, (size_t)columns * sizeof(float));
    for (int64_t row = 0; row < rows; row++, panel += width)
        for (int64_t i = 0; i < width; i += QUAD)
            store_quad(panel + i, load_quad(panel, i) * load_quad(factors, i));
}

static void pack_floats(int64_t width, const struct unpacked *source, float *panels, int64_t panel_stride)
{
    for (int64_t column = 0; column < source->columns; column += width, panels += panel_stride) {
        int64_t columns = min_int(width, source->columns - column);
        if (source->column_stride == 1 && columns % COPY_STEP == 0)
            copy_rows(weights_at(source->data, column), source->row_stride, source->rows, columns, panels,
                      width);
        else
            gather_panel(source, column, columns, panels, width);
        if (source->scale)
            scale_panel(source->scale + column, columns, source->rows, panels, width);
    }
}

// To nearest even, in the high half. NaN stays NaN.
static quad_bits rounded(quad x)
{
    quad_bits bits = (quad_bits)x, is_nan = (quad_bits)(x != x); // NOLINT(misc-redundant-expression)
    return ((bits + 0x7fff + (bits >> 16 & 1)) | is_nan) & 0xffff0000;
}

static struct unpacked part_of(const struct unpacked *whole, int64_t row, int64_t rows, int64_t column,
                               int64_t columns)
{
    struct unpacked part = *whole;
    int64_t offset = row * whole->row_stride + column * whole->column_stride;
    part.data = displaced(whole->data, (uintptr_t)offset * float_bytes(whole->halves));
    part.rows = min_int(rows, whole->rows - row);
    part.columns = min_int(columns, whole->columns - column);
    part.scale = whole->scale ? whole->scale + column : NULL;
    return part;
}

// The floats keep the order of the halves, if those have a stride of 1.
static void widen_band(const struct tile *tile, struct unpacked *band, float *floats)
{
    const struct kernels *kernels = kernels_for(&(struct target){.isa = tile->isa});
    struct unpacked wide = {floats, band->rows,  band->columns,  band->columns,
                            1,      band->scale, INGOT_UNDEFINED};
    if (band->column_stride == 1) {
        kernels->widen_rows(band->halves, floats, band->data, band->row_stride, band->rows, band->columns);
    } else if (band->row_stride == 1) {
        kernels->widen_rows(band->halves, floats, band->data, band->column_stride, band->columns, band->rows);
        wide.row_stride = 1;
        wide.column_stride = band->rows;
    } else {
        for (int64_t row = 0; row < band->rows; row++)
            kernels->widen_rows(band->halves, floats + row * band->columns, part_of(band, row, 1, 0, 1).data,
                                band->column_stride, band->columns, 1);
    }
    *band = wide;
}

// The band is packed as floats, and then each two rows become one.
static void pack_bfloat16(const struct unpacked *band, float *panel)
{
    enum { WIDTH = BFLOAT16_COLUMNS };
    float floats[BAND_ROWS * WIDTH];
    pack_floats(WIDTH, band, floats, 0);
    for (int64_t k = 0; k < band->rows; k += 2) {
        for (int64_t i = k * WIDTH; i < (k + 1) * WIDTH; i += QUAD) {
            quad_bits odd = k + 1 < band->rows ? rounded(load_quad(floats, i + WIDTH)) : (quad_bits){0};
            store_quad(panel + i - k / 2 * WIDTH, (quad)(rounded(load_quad(floats, i)) >> 16 | odd));
        }
    }
}

// What changes its type goes a band of one panel at a time.
void pack_panels(const struct tile *tile, const struct unpacked *source, float *panels, int64_t panel_stride)
{
    if (!source->halves && tile->operands == INGOT_FLOAT32) {
        pack_floats(tile->columns, source, panels, panel_stride);
        return;
    }
    float widened[BAND_ROWS * MAX_TILE_COLUMNS];
    for (int64_t column = 0; column < source->columns; column += tile->columns, panels += panel_stride) {
        for (int64_t row = 0; row < source->rows; row += BAND_ROWS) {
            struct unpacked band = part_of(source, row, BAND_ROWS, column, tile->columns);
            float *target = panels + packed_depth(tile, row) * tile->columns;
            if (band.halves)
                widen_band(tile, &band, widened);
            if (tile->operands == INGOT_BFLOAT16)
                pack_bfloat16(&band, target);
            else
                pack_floats(tile->columns, &band, target, 0);
        }
    }
}

void run_packing(struct pool *pool, int64_t floats, int64_t count, pool_task *task, void *argument)
{
    if (floats > 0)
        pool_run(floats >= SHARED_FLOATS ? pool : NULL, count, task, argument);
}

size_t matmul_packed_bytes(const struct target *target, int64_t k, int64_t n)
{
    const struct tile *tile = &tile_table[packed_tile(target, n)];
    return (size_t)(packed_depth(tile, k) * round_up(n, tile->columns)) * sizeof(float);
}

struct matrix_packing {
    const struct tile *tile;
    struct unpacked source;
    float *packed;
};

static void pack_columns(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct matrix_packing *packing = argument;
    const struct unpacked *whole = &packing->source;
    int64_t column = index * TASK_COLUMNS, width = packing->tile->columns;
    int64_t depth = packed_depth(packing->tile, whole->rows);
    int64_t band = whole->row_stride == 1 ? 8 * BAND_ROWS : BAND_ROWS;
    for (int64_t row = 0; row < whole->rows; row += band) {
        struct unpacked part = part_of(whole, row, band, column, TASK_COLUMNS);
        pack_panels(packing->tile, &part,
                    packing->packed + column * depth + packed_depth(packing->tile, row) * width,
                    depth * width);
    }
}

// Fills the rest of a panel that an earlier part began, and takes those columns off the source.
static void finish_panel(struct unpacked *source, int64_t count, float *target, int64_t width)
{
    for (int64_t column = 0; column < count; column++) {
        pack_column(source, column, target + column, width);
        for (int64_t row = 0; source->scale && row < source->rows; row++)
            target[row * width + column] *= source->scale[column];
    }
    *source = part_of(source, 0, source->rows, count, source->columns);
}

void matmul_pack_part(const struct target *target, struct pool *pool, int64_t k, int64_t n, int64_t first,
                      int64_t columns, const struct weight_matrix *weights, float *packed)
{
    if (k == 0 || columns == 0)
        return;
    const struct tile *tile = &tile_table[packed_tile(target, n)];
    int64_t width = tile->columns, begun = first % width, whole = round_up(first, width);
    struct matrix_packing packing = {tile,
                                     {weights->data, k, columns, weights->channel_stride,
                                      weights->column_stride, weights->scales.data, weights->halves},
                                     packed + whole * packed_depth(tile, k)};
    finish_panel(&packing.source, min_int(whole - first, columns), packed + (first - begun) * k + begun,
                 width);
    run_packing(pool, k * columns, divide_up(packing.source.columns, TASK_COLUMNS), pack_columns, &packing);
}

void matmul_pack(const struct target *target, struct pool *pool, int64_t k, int64_t n,
                 const struct weight_matrix *weights, float *packed)
{
    matmul_pack_part(target, pool, k, n, 0, n, weights, packed);
}

struct half_packing {
    struct unpacked source;
    int64_t width, first;
    uint16_t *packed;
};

static void pack_half_panel(void *argument, int64_t index, int thread)
{
    (void)thread;
    const struct half_packing *packing = argument;
    const int64_t width = packing->width, depth = round_up(packing->source.rows, 2);
    int64_t start = (packing->first / width + index) * width, taken = max_int(packing->first - start, 0);
    uint16_t *panel = packing->packed + start * depth;
    for (int64_t row = 0; row < packing->source.rows; row += BAND_ROWS) {
        const struct unpacked band =
            part_of(&packing->source, row, BAND_ROWS, start + taken - packing->first, width - taken);
        const uint16_t *source = band.data;
        uint16_t *target = panel + row * width + taken;
        if (taken == 0)
            memset(target, 0, (size_t)(round_up(band.rows, 2) * width) * sizeof *target);
        for (int64_t k = 0; k < band.rows && band.column_stride == 1; k++)
            memcpy(target + k * width, source + k * band.row_stride, (size_t)band.columns * sizeof *target);
        for (int64_t i = 0; i < band.columns && band.column_stride != 1; i++)
            for (int64_t k = 0; k < band.rows; k++)
                memcpy(target + k * width + i, source + k * band.row_stride + i * band.column_stride,
                       sizeof *target);
    }
}

void matmul_pack_halves(const struct target *target, struct pool *pool, int64_t k, int64_t n, int64_t first,
                        int64_t columns, const struct weight_matrix *weights, void *packed)
{
    int64_t width = tile_table[packed_tile(target, n)].columns;
    struct half_packing packing = {
        {weights->data, k, columns, weights->channel_stride, weights->column_stride, NULL, weights->halves},
        width,
        first,
        packed};
    run_packing(pool, k * columns, divide_up(first % width + columns, width), pack_half_panel, &packing);
}
