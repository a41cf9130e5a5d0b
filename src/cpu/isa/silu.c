// SiLU, x / (1 + exp(-x)), in place on results that are in L1. docs/cpu-kernels.md gives its accuracy.
#include "cpu/isa/inner.h"

// With x = r - n ln 2, exp(-x) is 2^n (q - k r) / (q + k r), where q = r^2 + c, and c and k are a minimax
// fit. That division and the sigmoid's own are one. At the ends of the range, the bits of 2^n are those of 0
// and of infinity.
INLINE vector silu_of(vector x)
{
    typedef uint32_t bits __attribute__((vector_size(sizeof(vector))));
    const float shifter = 0x1.8p23F + 127; // adding it leaves n + 127 in the low bits
    const float ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
    vector held = vector_min(vector_max(x, vector_splat(-88.75F)), vector_splat(88));
    vector shifted = vector_fma(held, vector_splat(-1.44269504F), vector_splat(shifter));
    vector n = shifted - shifter;
    vector r = FUSES_MULTIPLY_ADD ? vector_fma(n, vector_splat(ln2_high + ln2_low), held)
                                  : n * ln2_high + held + n * ln2_low;
    vector q = vector_fma(r, r, vector_splat(12.0301372F)), odd = r * 6.01503092F;
    return x * ((q + odd) / vector_fma(q - odd, (vector)((bits)shifted << 23), q + odd));
}

void ISA_NAME(silu)(float *c, int64_t stride, int64_t rows, int64_t columns)
{
    if (stride == columns) {
        columns *= rows;
        rows = 1;
    }
    for (; rows > 0; rows--, c += stride) {
        int64_t i = 0;
        for (; i + 2 * (int64_t)LANES <= columns; i += 2 * (int64_t)LANES) {
            vector first = silu_of(vector_load(c + i)), second = silu_of(vector_load(c + i + LANES));
            vector_store(c + i, first);
            vector_store(c + i + LANES, second);
        }
        for (; i < columns; i += LANES)
            vector_store_up_to(c + i, silu_of(vector_load_up_to(c + i, columns - i)), columns - i);
    }
}
