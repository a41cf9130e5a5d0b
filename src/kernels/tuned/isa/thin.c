// A few rows times a matrix that is not worth packing. B is taken a piece at a time: each row goes over the
// piece in L1, and meanwhile fetches its share of a later one.
#include "kernels/tuned/isa/inner.h"

enum {
    PIECE_LINES = 16, // rows or columns of B, whichever lie along memory
    LINES_AHEAD = 2 * PIECE_LINES,
    WIDE = 8,
    DOTS = 4,
};

// The processor's own prefetching takes over along a long line.
INLINE void fetch_share(const struct thin_block *block, int64_t row, const float *piece, int64_t lines,
                        int64_t stride, int64_t length)
{
    int64_t bytes = min_int(length, THIN_COLUMNS) * (int64_t)sizeof(float);
    for (int64_t line = row; line < lines; line += block->rows)
        for (int64_t offset = 0; offset < bytes; offset += LINE_BYTES)
            prefetch((uintptr_t)piece + (uintptr_t)((LINES_AHEAD + line) * stride) * sizeof(float) + offset);
}

// Adds scaled rows of B to `vectors` vectors of totals; the last holds `last` columns.
INLINE void add_rows(int vectors, int64_t last, const float *a, const float *b, int64_t stride, int64_t depth,
                     vector *totals)
{
    vector sums[WIDE];
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = totals[v];
    for (int64_t k = 0; k < depth; k++) {
        vector x = vector_splat(a[k]);
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = vector_fma(x, vector_load_up_to(b + k * stride + v * LANES, last), sums[v]);
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        totals[v] = sums[v];
}

static void multiply_by_rows(const struct thin_block *block)
{
    vector totals[THIN_ROWS][THIN_COLUMNS / LANES];
    int64_t columns = block->columns, stride = block->b_row_stride;
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t column = 0; column < columns; column += LANES)
            totals[row][column / LANES] = load_bias(&block->results, column, columns - column);
    for (int64_t k = 0; k < block->depth; k += PIECE_LINES) {
        int64_t depth = min_int(PIECE_LINES, block->depth - k);
        const float *b = block->b + k * stride;
        for (int64_t row = 0; row < block->rows; row++) {
            const float *a = block->a + row * block->a_stride + k;
            fetch_share(block, row, b, depth, stride, columns);
            int64_t column = 0;
            UNROLL
            for (int vectors = WIDE; vectors > 1; vectors /= 2)
                for (int64_t width = (int64_t)vectors * LANES; column + width <= columns; column += width)
                    add_rows(vectors, LANES, a, b + column, stride, depth, &totals[row][column / LANES]);
            for (; column < columns; column += LANES)
                add_rows(1, columns - column, a, b + column, stride, depth, &totals[row][column / LANES]);
        }
    }
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t column = 0; column < columns; column += LANES)
            store_result(&block->results, row, column, totals[row][column / LANES], columns - column);
}

INLINE void add_dots(vector *sums, const float *a, const float *const *columns, int64_t k, int64_t count)
{
    vector x = vector_load_up_to(a + k, count);
    UNROLL
    for (int dot = 0; dot < DOTS; dot++)
        sums[dot] = vector_fma(x, vector_load_up_to(columns[dot] + k, count), sums[dot]);
}

// Each quarter of the result adds up to the product with one column.
INLINE vector dot_columns(const float *a, const float *const *columns, int64_t depth)
{
    vector sums[DOTS] = {0};
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES)
        add_dots(sums, a, columns, k, LANES);
    if (k < depth)
        add_dots(sums, a, columns, k, depth - k);
    return vector_add_pairs(vector_add_pairs(sums[0], sums[1]), vector_add_pairs(sums[2], sums[3]));
}

// A vector of columns at a time, so that their sums are added across the lanes together.
static void multiply_by_columns(const struct thin_block *block)
{
    for (int64_t column = 0; column < block->columns; column += LANES) {
        int64_t count = min_int(LANES, block->columns - column);
        const float *columns[LANES];
        for (int64_t lane = 0; lane < LANES; lane++)
            columns[lane] = block->b + (column + min_int(lane, count - 1)) * block->b_column_stride;
        for (int64_t row = 0; row < block->rows; row++) {
            fetch_share(block, row, columns[0], count, block->b_column_stride, block->depth);
            vector sums[LANES / DOTS] = {0};
            for (int64_t i = 0; i * DOTS < count; i++)
                sums[i] = dot_columns(block->a + row * block->a_stride, columns + i * DOTS, block->depth);
            for (int64_t half = LANES / DOTS / 2; half > 0; half /= 2)
                for (int64_t i = 0; i < half; i++)
                    sums[i] = vector_add_pairs(sums[2 * i], sums[2 * i + 1]);
            store_result(&block->results, row, column, sums[0] + load_bias(&block->results, column, count),
                         count);
        }
    }
}

void ISA_NAME(multiply_thin)(const struct thin_block *block)
{
    if (block->b_row_stride == 1)
        multiply_by_columns(block);
    else
        multiply_by_rows(block);
}
