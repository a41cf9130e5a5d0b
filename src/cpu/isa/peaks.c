// The loops that measure what a core can do at best.
#include "cpu/isa/inner.h"

// Enough independent sums to keep every multiply-add unit busy.
enum { SUMS = TILE_ROWS * TILE_VECTORS };

int64_t ISA_NAME(peak_arithmetic)(int64_t rounds, float *data)
{
    vector factor = vector_splat(*data), sums[SUMS];
    UNROLL
    for (int i = 0; i < SUMS; i++)
        sums[i] = vector_splat(*data + (float)i);
    for (int64_t round = 0; round < rounds; round++) {
        UNROLL
        for (int i = 0; i < SUMS; i++)
            sums[i] = vector_fma(sums[i], factor, factor);
    }
    UNROLL
    for (int i = 1; i < SUMS; i++)
        sums[0] += sums[i];
    *data = sums[0][0];
    return rounds * SUMS * LANES * 2;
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
