// SiLU, x / (1 + exp(-x)), in place on results that are in L1. Its relative error is under 1e-6
// from -80 to 80.
#include "kernels/tuned/isa/inner.h"

// One vector's ops wait for each other for 40 cycles, more than a processor looks ahead. So several vectors
// take each step together.
enum { TOGETHER = 3 };

// With x = r - n ln 2, exp(-x) is 2^n (q - k r) / (q + k r), where q = r^2 + c, and c and k are a minimax
// fit. That division and the sigmoid's own are one. At the ends of the range, the bits of 2^n are those of 0
// and of infinity.
INLINE void apply_silu(int vectors, float *c, int64_t count)
{
    typedef uint32_t bits __attribute__((vector_size(sizeof(vector))));
    const float shifter = 0x1.8p23F + 127; // adding it leaves n + 127 in the low bits
    const float ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
    vector r[TOGETHER], shifted[TOGETHER], odd[TOGETHER], below[TOGETHER];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        r[v] = vector_clamp(vector_load_up_to(c + v * LANES, count), vector_splat(-88.75F), vector_splat(88));
        shifted[v] = vector_in_order(vector_fma(r[v], vector_splat(-1.44269504F), vector_splat(shifter)));
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vector n = shifted[v] - shifter;
        r[v] = vector_in_order(FUSES_MULTIPLY_ADD ? vector_fma(n, vector_splat(ln2_high + ln2_low), r[v])
                                                  : n * ln2_high + r[v] + n * ln2_low);
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        odd[v] = vector_in_order(r[v] * 6.01503092F);
        r[v] = vector_in_order(vector_fma(r[v], r[v], vector_splat(12.0301372F)));
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vector difference = r[v] - odd[v];
        r[v] += odd[v];
        below[v] = vector_in_order(vector_fma(difference, (vector)((bits)shifted[v] << 23), r[v]));
    }
    RELOAD();
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        vector_store_up_to(c + v * LANES, vector_load_up_to(c + v * LANES, count) * (r[v] / below[v]), count);
}

void ISA_NAME(silu)(float *c, int64_t stride, int64_t rows, int64_t columns)
{
    enum { STEP = TOGETHER * LANES };
    if (stride == columns) {
        columns *= rows;
        rows = 1;
    }
    for (; rows > 0; rows--, c += stride) {
        int64_t i = 0;
        for (; i + STEP <= columns; i += STEP)
            apply_silu(TOGETHER, c + i, LANES);
        for (; i < columns; i += LANES)
            apply_silu(1, c + i, columns - i);
    }
}
