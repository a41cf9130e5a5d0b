// Widens float16 and bfloat16, which is exact: into memory, or in registers for the product with one row.
#include "kernels/tuned/isa/inner.h"

INLINE vector load_halves(ingot_type type, const uint16_t *source)
{
#if defined(INGOT_ISA_AVX512) && defined(__AVX512BW__)
    __m256i x = _mm256_loadu_si256((const __m256i *)source);
    return type == INGOT_FLOAT16 ? (vector)_mm512_cvtph_ps(x)
                                 : (vector)_mm512_slli_epi32(_mm512_cvtepu16_epi32(x), 16);
#elif defined(INGOT_ISA_AVX2)
    __m128i x = _mm_loadu_si128((const __m128i *)source);
    return type == INGOT_FLOAT16 ? (vector)_mm256_cvtph_ps(x)
                                 : (vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(x), 16);
#elif defined(INGOT_ISA_NEON)
    uint16x4_t x = vld1_u16(source);
    return type == INGOT_FLOAT16 ? (vector)vcvt_f32_f16(vreinterpret_f16_u16(x)) : (vector)vshll_n_u16(x, 16);
#else
    enum { LEAST_NORMAL = 0x400, INFINITE = 0x7c00, REBIAS = (127 - 15) << 23 };
    typedef int32_t numbers __attribute__((vector_size(sizeof(vector))));
    typedef uint32_t bits __attribute__((vector_size(sizeof(vector))));
    uint16_t narrow __attribute__((vector_size(sizeof(vector) / 2)));
    memcpy(&narrow, source, sizeof narrow);
    bits x = __builtin_convertvector(narrow, bits);
    if (type == INGOT_BFLOAT16)
        return (vector)(x << 16);
    numbers magnitude = (numbers)x & INT16_MAX, is_small = magnitude < LEAST_NORMAL;
    numbers normal = (magnitude << 13) + REBIAS + ((magnitude >= INFINITE) & REBIAS);
    numbers small = (numbers)(__builtin_convertvector(magnitude, vector) * 0x1p-24F);
    return (vector)((bits)((is_small & small) | (~is_small & normal)) | x >> 15 << 31);
#endif
}

INLINE void widen_row(ingot_type type, float *target, const uint16_t *source, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vector_store(target + i, load_halves(type, source + i));
    if (i < count) {
        uint16_t rest[LANES] = {0};
        memcpy(rest, source + i, (size_t)(count - i) * sizeof *rest);
        vector_store_part(target + i, load_halves(type, rest), count - i);
    }
}

void ISA_NAME(widen_rows)(ingot_type type, float *target, const void *source, int64_t stride, int64_t rows,
                          int64_t columns)
{
    for (int64_t row = 0; row < rows; row++, target += columns) {
        if (type == INGOT_FLOAT16)
            widen_row(INGOT_FLOAT16, target, (const uint16_t *)source + row * stride, columns);
        else
            widen_row(INGOT_BFLOAT16, target, (const uint16_t *)source + row * stride, columns);
    }
}

// One row takes several narrow panels at once, for enough sums to hide the latency of each.
enum { PANELS = LANES == 16 ? 1 : 8 / TILE_VECTORS, MOST_VECTORS = 12 };

// The last panel stands in for any past it.
INLINE void multiply_panels(ingot_type type, int width, const struct block *block, int64_t column)
{
    const int64_t per_panel = width / LANES, last = (block->columns - 1) / width;
    const uintptr_t ahead = (uintptr_t)block->next_b - (uintptr_t)block->b;
    const uint16_t *panels[PANELS];
    UNROLL
    for (int i = 0; i < PANELS; i++)
        panels[i] = (const uint16_t *)(block->b + min_int(column / width + i, last) * block->panel_stride);
    _Alignas(LINE_BYTES) vector totals[MOST_VECTORS] = {0};
    int64_t count = min_int(block->columns - column, (int64_t)PANELS * width);
    if (block->results.bias)
        memcpy(totals, block->results.bias + column, (size_t)count * sizeof(float));
    vector sums[MOST_VECTORS];
    UNROLL
    for (int64_t v = 0; v < PANELS * per_panel; v++)
        sums[v] = totals[v];
    for (int64_t k = 0; k < block->depth; k++) {
        vector x = vector_splat(block->a[0][k]);
        UNROLL
        for (int64_t v = 0; v < PANELS * per_panel; v++) {
            const uint16_t *weights = panels[v / per_panel] + k * width + v % per_panel * LANES;
            if (v % per_panel * LANES * sizeof *weights % LINE_BYTES == 0)
                prefetch((uintptr_t)weights + ahead);
            sums[v] = vector_accumulate(sums[v], x, load_halves(type, weights));
        }
    }
    UNROLL
    for (int64_t v = 0; v < PANELS * per_panel; v++)
        totals[v] = sums[v];
    for (int64_t i = 0; i < count; i += LANES)
        store_result(&block->results, 0, column + i, totals[i / LANES], count - i);
}

INLINE void multiply_row(ingot_type type, int width, const struct block *block)
{
    for (int64_t column = 0; column < block->columns; column += (int64_t)PANELS * width)
        if (type == INGOT_FLOAT16)
            multiply_panels(INGOT_FLOAT16, width, block, column);
        else
            multiply_panels(INGOT_BFLOAT16, width, block, column);
}

void ISA_NAME(multiply_halves)(ingot_type type, int width, const struct block *block)
{
    if (LANES == 8 && width == BROAD_COLUMNS)
        multiply_row(type, BROAD_COLUMNS, block);
    else
        multiply_row(type, TILE_COLUMNS, block);
}
