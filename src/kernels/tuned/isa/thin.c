// A vector times a matrix that is not worth packing, since each element is used once or twice.
#include "kernels/tuned/isa/inner.h"

enum { WIDE = 8, DOTS = 4 };

// Adds scaled rows of B, for `vectors` vectors of columns; the last holds `last`.
INLINE void add_rows(int vectors, int64_t last, const struct thin_row *row, int64_t column)
{
    vector sums[WIDE];
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = load_bias(&row->results, column + v * LANES, last);
    for (int64_t k = 0; k < row->depth; k++) {
        const float *b = row->b + k * row->b_row_stride + column;
        vector x = vector_splat(row->a[k]);
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = vector_fma(x, vector_load_up_to(b + v * LANES, last), sums[v]);
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        store_result(&row->results, 0, column + v * LANES, sums[v], last);
}

static void multiply_by_rows(const struct thin_row *row)
{
    int64_t column = 0;
    UNROLL
    for (int vectors = WIDE; vectors > 1; vectors /= 2)
        for (int64_t width = (int64_t)vectors * LANES; column + width <= row->columns; column += width)
            add_rows(vectors, LANES, row, column);
    for (; column < row->columns; column += LANES)
        add_rows(1, row->columns - column, row, column);
}

INLINE void dot_columns(int count, const struct thin_row *row, int64_t column)
{
    const float *b = row->b + column * row->b_column_stride;
    vector sums[DOTS] = {0};
    for (int64_t k = 0; k < row->depth; k += LANES) {
        vector x = vector_load_up_to(row->a + k, row->depth - k);
        UNROLL
        for (int dot = 0; dot < count; dot++) {
            vector weights = vector_load_up_to(b + dot * row->b_column_stride + k, row->depth - k);
            sums[dot] = vector_fma(x, weights, sums[dot]);
        }
    }
    vector totals = vector_splat(0);
    UNROLL
    for (int dot = 0; dot < count; dot++)
        totals[dot] = vector_sum(sums[dot]);
    store_result(&row->results, 0, column, totals + load_bias(&row->results, column, count), count);
}

static void multiply_by_columns(const struct thin_row *row)
{
    int64_t column = 0;
    for (; column + DOTS <= row->columns; column += DOTS)
        dot_columns(DOTS, row, column);
    for (; column < row->columns; column++)
        dot_columns(1, row, column);
}

void ISA_NAME(multiply_thin)(const struct thin_row *row)
{
    if (row->b_row_stride == 1)
        multiply_by_columns(row);
    else
        multiply_by_rows(row);
}
