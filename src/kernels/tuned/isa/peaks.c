// The loops that measure what a core can do at best.
#include "kernels/tuned/isa/inner.h"

// The product holds the sum, or the compiler would take it out of the loop.
INLINE vector scale_and_add(vector sum, vector a, vector b)
{
    return vector_fma(sum, a, b);
}

int64_t ISA_NAME(peak_arithmetic)(int64_t rounds, float *data)
{
    return accumulate_in_registers(scale_and_add, TILE_ROWS * TILE_VECTORS, rounds, data);
}

// Negating keeps the compiler from calling memcpy.
void ISA_NAME(peak_copy)(float *target, const float *source, int64_t count)
{
    for (int64_t i = 0; i < count; i += PEAK_COPY_STEP) {
        UNROLL
        for (int lane = 0; lane < PEAK_COPY_STEP; lane += LANES)
            vector_store(target + i + lane, -vector_load(source + i + lane));
    }
}
