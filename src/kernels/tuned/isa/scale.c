// Copies either operand of a product while multiplying it by a factor for each step of the depth.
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
