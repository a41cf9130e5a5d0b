// Small matrix products, with both operands read where they lie. The sums are those of the usual tile.
#include <math.h>

#include "kernels/tuned/heavy.h"
#include "kernels/tuned/isa/inner.h"

// A tile past the last row takes that row again.
INLINE void multiply_tile(int rows, int vectors, const struct small_products *products, const float *first,
                          const float *b, int64_t height, int64_t width, struct results results)
{
    const bool fetches_b = height == products->rows && products->b_step != 0;
    const int64_t last = width - (int64_t)(vectors - 1) * LANES;
    // The processor's own prefetching loses track of so many short rows. The first tile fetches the next B.
    struct walk ahead =
        fetches_b ? walk_from(displaced(b, (uintptr_t)products->b_step * sizeof(float)), products->b_stride)
                  : walk_from(displaced(first, (uintptr_t)(rows * products->a_stride) * sizeof(float)), rows);
    const float *a[SMALL_ROWS];
    vector sums[SMALL_ROWS][2];
    UNROLL
    for (int row = 0; row < rows; row++) {
        a[row] = first + min_int(row, height - 1) * products->a_stride;
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[row][v] = row ? sums[0][v] : load_bias(&results, v * LANES, v == vectors - 1 ? last : LANES);
    }
    for (int64_t k = 0, depth = products->depth, stride = products->b_stride; k < depth; k++) {
        OPAQUE(k);
        const float *line = b + k * stride;
        prefetch(ahead.address + (uintptr_t)k * ahead.step);
        if (vectors * LANES > LINE_FLOATS)
            prefetch(ahead.address + (uintptr_t)k * ahead.step + LINE_BYTES);
        vector weights[2] = {vector_load_up_to(line, vectors == 1 ? last : LANES)};
        if (vectors == 2)
            weights[1] = vector_load_up_to(line + LANES, last);
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i / vectors][i % vectors] = vector_accumulate(
                sums[i / vectors][i % vectors], vector_splat(a[i / vectors][k]), weights[i % vectors]);
    }
    // Only the widest vectors have a quick store of some lanes.
    if (height >= rows && LANES > 4 && (last >= LANES || LANES > 8) && !results.addend &&
        results.low == -INFINITY && results.high == INFINITY) {
        UNROLL
        for (int64_t i = 0; i < (int64_t)rows * vectors; i++) {
            float *c = results.c + i / vectors * results.c_stride + i % vectors * LANES;
            vector_store_up_to(c, sums[i / vectors][i % vectors],
                               i % vectors == vectors - 1 && LANES > 8 ? last : LANES);
        }
        return;
    }
    vector finished[SMALL_ROWS][2]; // so that the loop below need not be unrolled
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        finished[i / vectors][i % vectors] = sums[i / vectors][i % vectors];
#pragma GCC unroll 1
    for (int64_t row = 0; row < min_int(rows, height); row++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            store_result(&results, row, v * LANES, finished[row][v], v == vectors - 1 ? last : LANES);
    }
}

void ISA_NAME(multiply_small)(const struct small_products *products)
{
    enum { WIDE_ROWS = TILE_VECTORS == 4 ? SMALL_ROWS : SMALL_ROWS / 2 }; // with 32 registers, or 16
    for (int64_t i = 0; i < products->count; i++) {
        const float *a = products->a + i * products->a_step, *b = products->b + i * products->b_step;
        struct results results = products->results;
        results.c += i * products->c_step;
        results.addend = results.addend ? results.addend + i * products->addend_step : NULL;
        for (int64_t column = 0; column < products->columns; column += 2 * (int64_t)LANES) {
            int64_t width = products->columns - column;
            for (int64_t row = 0; row<products->rows; row += width> LANES ? WIDE_ROWS : SMALL_ROWS) {
                const float *first = a + row * products->a_stride;
                if (width > LANES)
                    multiply_tile(WIDE_ROWS, 2, products, first, b + column, products->rows - row, width,
                                  results_at(results, row, column));
                else
                    multiply_tile(SMALL_ROWS, 1, products, first, b + column, products->rows - row, width,
                                  results_at(results, row, column));
            }
        }
    }
}
