// AVX-512's tile for bfloat16, of 6 rows by 4 vectors, from the same source as the first. Each "float" of its
// operands is two steps of the depth.
#include "kernels/tuned/isa/inner.h"

#ifdef INGOT_ISA_AVX512

#ifdef __AVX512BW__

// Assembly, so that the file needs no other flags.
INLINE vector add_two_products(vector sum, vector a, vector b)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

INLINE vector round_two_vectors(vector first, vector second)
{
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(first) : "v"(first), "v"(second));
    return first;
}

#else // under emulation

typedef uint32_t bits __attribute__((vector_size(sizeof(vector))));

static vector add_two_products(vector sum, vector a, vector b)
{
    sum += (vector)((bits)a & 0xffff0000) * (vector)((bits)b & 0xffff0000);
    return sum + (vector)((bits)a << 16) * (vector)((bits)b << 16);
}

static vector round_two_vectors(vector first, vector second)
{
    uint16_t halves[2 * LANES];
    for (int i = 0; i < 2 * LANES; i++) {
        uint32_t x = ((bits)(i < LANES ? first : second))[i % LANES];
        halves[i] = (uint16_t)((x + 0x7fff + (x >> 16 & 1)) >> 16);
    }
    return vector_load((const float *)halves);
}

#endif

void round_row_avx512(float *target, const float *row, int64_t count)
{
    int64_t i = 0;
    for (; i + 2L * LANES <= count; i += 2L * LANES)
        vector_store(target + i / 2, round_two_vectors(vector_load(row + i), vector_load(row + i + LANES)));
    if (i == count)
        return;
    vector second =
        count - i > LANES ? vector_load_part(row + i + LANES, count - i - LANES) : vector_splat(0);
    vector_store_up_to(target + i / 2, round_two_vectors(vector_load_up_to(row + i, count - i), second),
                       (count - i + 1) / 2);
}

int64_t peak_bfloat16_avx512(int64_t rounds, float *data)
{
    return 2 * accumulate_in_registers(add_two_products, 16, rounds, data);
}

_Static_assert(TILE_VECTORS *LANES == BFLOAT16_COLUMNS, "packing knows the tile's width");

#define vector_accumulate add_two_products
#undef ISA_NAME
#define ISA_NAME(name) name##_bfloat16_avx512

#include "kernels/tuned/isa/multiply.c" // NOLINT(bugprone-suspicious-include)

#endif
