// Passes over either operand of a product: copies times a factor for each step of the depth, and its
// magnitude.
#include "kernels/tuned/isa/inner.h"

void ISA_NAME(scale_row)(float *target, const float *row, const float *factors, int64_t depth)
{
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES)
        vector_store(target + k, vector_load(row + k) * vector_load(factors + k));
    if (k < depth)
        vector_store(target + k,
                     vector_load_part(row + k, depth - k) * vector_load_part(factors + k, depth - k));
}

void ISA_NAME(scale_panel)(float *target, const float *panel, const float *factors, int64_t depth)
{
    for (int64_t k = 0; k < depth; k++, target += TILE_COLUMNS, panel += TILE_COLUMNS) {
        vector factor = vector_splat(factors[k]);
        UNROLL
        for (int64_t v = 0; v < TILE_VECTORS; v++)
            vector_store(target + v * LANES, vector_load(panel + v * LANES) * factor);
    }
}

float ISA_NAME(largest_magnitude)(const float *data, int64_t stride, int64_t rows, int64_t columns)
{
    vector largest = vector_splat(0);
    for (int64_t row = 0; row < rows; row++) {
        vector in_row = vector_splat(0); // so that rows need not wait for each other
        for (int64_t column = 0; column < columns; column += LANES) {
            vector x = vector_load_up_to(data + row * stride + column, columns - column);
            in_row = vector_max_or_nan(in_row, vector_max(x, -x));
        }
        largest = vector_max_or_nan(largest, in_row);
    }
    for (int lane = 1; lane < LANES; lane++)
        largest = vector_max_or_nan(largest, vector_splat(largest[lane]));
    return largest[0];
}
