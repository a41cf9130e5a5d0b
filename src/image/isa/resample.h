// The two passes of a resize, in one section for each instruction set. rows.h states their contracts.
#ifndef INGOT_IMAGE_ISA_RESAMPLE_H
#define INGOT_IMAGE_ISA_RESAMPLE_H

#include "image/rows.h"
#include "kernels/tuned/isa/vector.h"

#if defined(INGOT_ISA_AVX2) || defined(INGOT_ISA_AVX512)

#include <immintrin.h>

// Two partial sums for each channel: red and green in the low half, blue in the high one.
INLINE __m256i weigh_group(const pixel *pixels, const int16_t *weights)
{
    const __m256i by_channel = _mm256_setr_epi8(0, -1, 4, -1, 8, -1, 12, -1, 1, -1, 5, -1, 9, -1, 13, -1, 2,
                                                -1, 6, -1, 10, -1, 14, -1, -1, -1, -1, -1, -1, -1, -1, -1);
    __m256i four = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)pixels));
    return _mm256_madd_epi16(_mm256_shuffle_epi8(four, by_channel),
                             _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)weights)));
}

INLINE __m256i round_sums(__m256i sums, int shift)
{
    return _mm256_srav_epi32(_mm256_add_epi32(sums, _mm256_set1_epi32(1 << (shift - 1))),
                             _mm256_set1_epi32(shift));
}

INLINE __m256i add_neighbours(__m256i a, __m256i b)
{
    __m256 x = _mm256_castsi256_ps(a), y = _mm256_castsi256_ps(b);
    return _mm256_add_epi32(_mm256_castps_si256(_mm256_shuffle_ps(x, y, 0x88)),
                            _mm256_castps_si256(_mm256_shuffle_ps(x, y, 0xdd)));
}

INLINE void across_group(pixel *target, const pixel *row, const int *firsts, const int16_t *weights,
                         int64_t width, int shift)
{
    __m256i sums[PIXEL_GROUP], pairs[PIXEL_GROUP / 2];
    UNROLL
    for (int i = 0; i < PIXEL_GROUP; i++)
        sums[i] = weigh_group(row + firsts[i], weights + i * width);
    for (int64_t tap = TAP_GROUP; tap < width; tap += TAP_GROUP) {
        UNROLL
        for (int i = 0; i < PIXEL_GROUP; i++)
            sums[i] =
                _mm256_add_epi32(sums[i], weigh_group(row + firsts[i] + tap, weights + i * width + tap));
    }
    UNROLL
    for (int64_t i = 0; i < PIXEL_GROUP / 2; i++)
        pairs[i] = round_sums(add_neighbours(sums[2 * i], sums[2 * i + 1]), shift);
    __m256i bytes =
        _mm256_packus_epi16(_mm256_packs_epi32(pairs[0], pairs[1]), _mm256_packs_epi32(pairs[2], pairs[3]));
    const __m256i by_pixel =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15));
    _mm256_storeu_si256((__m256i *)target,
                        _mm256_shuffle_epi8(_mm256_permute4x64_epi64(bytes, 0xd8), by_pixel));
}

INLINE void down_group(pixel *target, const pixel *const *rows, int64_t x, const int16_t *weights, int length,
                       int shift)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i sums[4] = {zero, zero, zero, zero};
    for (int tap = 0; tap < length; tap += 2) {
        int32_t two_weights;
        memcpy(&two_weights, weights + tap, sizeof two_weights);
        __m256i factors = _mm256_set1_epi32(two_weights);
        __m256i upper = _mm256_loadu_si256((const __m256i *)(rows[tap] + x));
        __m256i lower = _mm256_loadu_si256((const __m256i *)(rows[tap + 1] + x));
        __m256i low = _mm256_unpacklo_epi8(upper, lower), high = _mm256_unpackhi_epi8(upper, lower);
        sums[0] = _mm256_add_epi32(sums[0], _mm256_madd_epi16(_mm256_unpacklo_epi8(low, zero), factors));
        sums[1] = _mm256_add_epi32(sums[1], _mm256_madd_epi16(_mm256_unpackhi_epi8(low, zero), factors));
        sums[2] = _mm256_add_epi32(sums[2], _mm256_madd_epi16(_mm256_unpacklo_epi8(high, zero), factors));
        sums[3] = _mm256_add_epi32(sums[3], _mm256_madd_epi16(_mm256_unpackhi_epi8(high, zero), factors));
    }
    __m256i low = _mm256_packs_epi32(round_sums(sums[0], shift), round_sums(sums[1], shift));
    __m256i high = _mm256_packs_epi32(round_sums(sums[2], shift), round_sums(sums[3], shift));
    _mm256_storeu_si256((__m256i *)target, _mm256_packus_epi16(low, high));
}

#elif defined(INGOT_ISA_NEON)

#include <arm_neon.h>

INLINE int16x8_t load_two_pixels(const pixel *pixels)
{
    return vreinterpretq_s16_u16(vmovl_u8(vld1_u8((const uint8_t *)pixels)));
}

INLINE void store_group(pixel *target, const int32x4_t *sums, int shift)
{
    UNROLL
    for (int i = 0; i < PIXEL_GROUP; i += 2) {
        uint16x4_t first = vqmovun_s32(vrshlq_s32(sums[i], vdupq_n_s32(-shift)));
        uint16x4_t second = vqmovun_s32(vrshlq_s32(sums[i + 1], vdupq_n_s32(-shift)));
        vst1_u8((uint8_t *)(target + i), vqmovn_u16(vcombine_u16(first, second)));
    }
}

INLINE void across_group(pixel *target, const pixel *row, const int *firsts, const int16_t *weights,
                         int64_t width, int shift)
{
    int32x4_t sums[PIXEL_GROUP] = {0};
    for (int64_t tap = 0; tap < width; tap += TAP_GROUP) {
        UNROLL
        for (int i = 0; i < PIXEL_GROUP; i++) {
            int16x4_t factors = vld1_s16(weights + i * width + tap);
            int16x8_t low = load_two_pixels(row + firsts[i] + tap);
            int16x8_t high = load_two_pixels(row + firsts[i] + tap + 2);
            sums[i] = vmlal_lane_s16(sums[i], vget_low_s16(low), factors, 0);
            sums[i] = vmlal_high_lane_s16(sums[i], low, factors, 1);
            sums[i] = vmlal_lane_s16(sums[i], vget_low_s16(high), factors, 2);
            sums[i] = vmlal_high_lane_s16(sums[i], high, factors, 3);
        }
    }
    store_group(target, sums, shift);
}

INLINE void down_group(pixel *target, const pixel *const *rows, int64_t x, const int16_t *weights, int length,
                       int shift)
{
    int32x4_t sums[PIXEL_GROUP] = {0};
    for (int tap = 0; tap < length; tap++) {
        UNROLL
        for (int i = 0; i < PIXEL_GROUP; i += 2) {
            int16x8_t two = load_two_pixels(rows[tap] + x + i);
            sums[i] = vmlal_n_s16(sums[i], vget_low_s16(two), weights[tap]);
            sums[i + 1] = vmlal_high_n_s16(sums[i + 1], two, weights[tap]);
        }
    }
    store_group(target, sums, shift);
}

#else

enum { GROUP_BYTES = PIXEL_GROUP * sizeof(pixel) };

INLINE void store_group(pixel *target, const int32_t *sums, int shift)
{
    for (int i = 0; i < GROUP_BYTES; i++) {
        int32_t level = (sums[i] + (1 << (shift - 1))) >> shift;
        ((uint8_t *)target)[i] = (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
    }
}

INLINE void across_group(pixel *target, const pixel *row, const int *firsts, const int16_t *weights,
                         int64_t width, int shift)
{
    int32_t sums[GROUP_BYTES] = {0};
    for (int i = 0; i < PIXEL_GROUP; i++)
        for (int64_t tap = 0; tap < width; tap++)
            for (int channel = 0; channel < 3; channel++)
                sums[4 * i + channel] +=
                    ((const uint8_t *)(row + firsts[i] + tap))[channel] * weights[i * width + tap];
    store_group(target, sums, shift);
}

INLINE void down_group(pixel *target, const pixel *const *rows, int64_t x, const int16_t *weights, int length,
                       int shift)
{
    int32_t sums[GROUP_BYTES] = {0};
    for (int tap = 0; tap < length; tap++)
        for (int i = 0; i < GROUP_BYTES; i++)
            sums[i] += ((const uint8_t *)(rows[tap] + x))[i] * weights[tap];
    store_group(target, sums, shift);
}

#endif

#endif
