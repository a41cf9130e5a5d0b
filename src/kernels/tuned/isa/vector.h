// Vectors of floats: all that the kernels know about an instruction set, in one section for each.
//
// LANES, TILE_ROWS and TILE_VECTORS match the set's plain tile in tiles.c. +, - and * work on vectors as they
// are. Nothing needs alignment. The _part functions touch only the first `count` lanes, from 1 to below
// LANES. vector_max and vector_min return their second operand if it is NaN. vector_accumulate is vector_fma
// for a sum that has to stay in its register. vector_rotate_groups moves each lane down by one within its
// group, whose size is a power of two from 2 to below LANES. vector_add_pairs gives the sums of neighbouring
// lanes, those of its first operand and then those of its second, and vector_evens the first of each pair.
#ifndef INGOT_KERNELS_TUNED_ISA_VECTOR_H
#define INGOT_KERNELS_TUNED_ISA_VECTOR_H

#include <stdint.h>
#include <string.h>

// Kernels are specialised by inlining with constant arguments, and their arrays must end up in registers.
#define INLINE static inline __attribute__((always_inline))
#if defined(__SANITIZE_ADDRESS__)
#define UNROLL _Pragma("GCC unroll 1") // instrumenting every copy takes GCC over a minute
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(INGOT_ISA_AVX512)

#include <immintrin.h>

enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 4, FUSES_MULTIPLY_ADD = 1 };
typedef float vector __attribute__((vector_size(64)));

INLINE vector vector_splat(float x)
{
    return _mm512_set1_ps(x);
}

INLINE vector vector_load(const float *source)
{
    return _mm512_loadu_ps(source);
}

INLINE void vector_store(float *target, vector x)
{
    _mm512_storeu_ps(target, x);
}

INLINE uint16_t first_lanes(int64_t count)
{
    return (uint16_t)((1U << count) - 1);
}

INLINE vector vector_load_part(const float *source, int64_t count)
{
    return _mm512_maskz_loadu_ps(first_lanes(count), source);
}

INLINE void vector_store_part(float *target, vector x, int64_t count)
{
    _mm512_mask_storeu_ps(target, first_lanes(count), x);
}

INLINE vector vector_fma(vector a, vector b, vector c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vector vector_accumulate(vector sum, vector a, vector b)
{
#ifdef __AVX512BW__
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else // under emulation
    return vector_fma(a, b, sum);
#endif
}

INLINE vector vector_max(vector a, vector b)
{
    return _mm512_max_ps(a, b);
}

INLINE vector vector_min(vector a, vector b)
{
    return _mm512_min_ps(a, b);
}

INLINE vector vector_rotate_groups(vector x, int size)
{
    typedef int32_t indices __attribute__((vector_size(64)));
    const indices lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutexvar_ps((__m512i)((lanes & -size) | ((lanes + 1) & (size - 1))), x);
}

INLINE vector vector_add_pairs(vector a, vector b)
{
    typedef int32_t indices __attribute__((vector_size(64)));
    const indices even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(a, (__m512i)even, b) + _mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
}

INLINE vector vector_evens(vector a, vector b)
{
    typedef int32_t indices __attribute__((vector_size(64)));
    const indices even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(a, (__m512i)even, b);
}

#elif defined(INGOT_ISA_AVX2)

#include <immintrin.h>

enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2, FUSES_MULTIPLY_ADD = 1 };
typedef float vector __attribute__((vector_size(32)));

INLINE vector vector_splat(float x)
{
    return _mm256_set1_ps(x);
}

INLINE vector vector_load(const float *source)
{
    return _mm256_loadu_ps(source);
}

INLINE void vector_store(float *target, vector x)
{
    _mm256_storeu_ps(target, x);
}

INLINE __m256i first_lanes(int64_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vector vector_load_part(const float *source, int64_t count)
{
    return _mm256_maskload_ps(source, first_lanes(count));
}

// A masked store takes AMD's processors about 20 cycles.
INLINE void vector_store_part(float *target, vector x, int64_t count)
{
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) {
        _mm_storeu_ps(target, rest);
        rest = _mm256_extractf128_ps(x, 1);
    }
    if (count & 2) {
        memcpy(target + (count & 4), &rest, 2 * sizeof(float));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (count & 1)
        target[count - 1] = rest[0];
}

INLINE vector vector_fma(vector a, vector b, vector c)
{
    return _mm256_fmadd_ps(a, b, c);
}

// Given the intrinsic, GCC reorders a tile's sums and moves them between registers until one spills.
INLINE vector vector_accumulate(vector sum, vector a, vector b)
{
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

INLINE vector vector_max(vector a, vector b)
{
    return _mm256_max_ps(a, b);
}

INLINE vector vector_min(vector a, vector b)
{
    return _mm256_min_ps(a, b);
}

INLINE vector vector_rotate_groups(vector x, int size)
{
    return size == 4 ? _mm256_permute_ps(x, _MM_SHUFFLE(0, 3, 2, 1))
                     : _mm256_permute_ps(x, _MM_SHUFFLE(2, 3, 0, 1));
}

INLINE vector vector_add_pairs(vector a, vector b)
{
    vector sums =
        _mm256_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0)) + _mm256_shuffle_ps(a, b, _MM_SHUFFLE(3, 1, 3, 1));
    return (vector)_mm256_permute4x64_pd((__m256d)sums, _MM_SHUFFLE(3, 1, 2, 0));
}

INLINE vector vector_evens(vector a, vector b)
{
    return (vector)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0)),
                                         _MM_SHUFFLE(3, 1, 2, 0));
}

#elif defined(INGOT_ISA_NEON) || defined(INGOT_ISA_PORTABLE)

enum { LANES = 4, TILE_ROWS = 6 };
typedef float vector __attribute__((vector_size(16)));

// Inlined, the two functions for parts of a vector are a third of the portable kernels.
#ifdef INGOT_ISA_PORTABLE
#define PART static __attribute__((noinline, unused))
#else
#define PART INLINE
#endif

INLINE vector vector_splat(float x)
{
    return (vector){x, x, x, x};
}

INLINE vector vector_load(const float *source)
{
    vector x;
    memcpy(&x, source, sizeof x);
    return x;
}

INLINE void vector_store(float *target, vector x)
{
    memcpy(target, &x, sizeof x);
}

PART vector vector_load_part(const float *source, int64_t count)
{
    return (vector){source[0], count > 1 ? source[1] : 0, count > 2 ? source[2] : 0,
                    count > 3 ? source[3] : 0};
}

PART void vector_store_part(float *target, vector x, int64_t count)
{
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count)
            target[lane] = x[lane];
}

INLINE vector vector_rotate_groups(vector x, int size)
{
    (void)size;
    return (vector){x[1], x[0], x[3], x[2]};
}

INLINE vector vector_add_pairs(vector a, vector b)
{
    return (vector){a[0], a[2], b[0], b[2]} + (vector){a[1], a[3], b[1], b[3]};
}

INLINE vector vector_evens(vector a, vector b)
{
    return (vector){a[0], a[2], b[0], b[2]};
}

#ifdef INGOT_ISA_NEON

#include <arm_neon.h>

enum { TILE_VECTORS = 4, FUSES_MULTIPLY_ADD = 1 };

INLINE vector vector_fma(vector a, vector b, vector c)
{
    return vfmaq_f32(c, a, b);
}

// The compiler folds a splat into this, as a multiply by one lane.
INLINE vector vector_accumulate(vector sum, vector a, vector b)
{
    sum = vfmaq_f32(sum, a, b);
    return sum;
}

INLINE vector vector_max(vector a, vector b)
{
    return vmaxq_f32(a, b);
}

INLINE vector vector_min(vector a, vector b)
{
    return vminq_f32(a, b);
}

#else

enum { TILE_VECTORS = 2, FUSES_MULTIPLY_ADD = 0 };

INLINE vector vector_fma(vector a, vector b, vector c)
{
    return a * b + c;
}

INLINE vector vector_accumulate(vector sum, vector a, vector b)
{
    return sum + a * b;
}

INLINE vector vector_max(vector a, vector b)
{
    __typeof__(a > b) first = a > b;
    return (vector)((first & (__typeof__(first))a) | (~first & (__typeof__(first))b));
}

INLINE vector vector_min(vector a, vector b)
{
    __typeof__(a < b) first = a < b;
    return (vector)((first & (__typeof__(first))a) | (~first & (__typeof__(first))b));
}

#endif

#else
#error "this file is built once for each instruction set: see cmake/folders.cmake"
#endif

enum { TILE_COLUMNS = TILE_VECTORS * LANES };

// These take any positive count, and touch at most a vector.
INLINE vector vector_load_up_to(const float *source, int64_t count)
{
    return count >= LANES ? vector_load(source) : vector_load_part(source, count);
}

INLINE void vector_store_up_to(float *target, vector x, int64_t count)
{
    if (count >= LANES)
        vector_store(target, x);
    else
        vector_store_part(target, x, count);
}

// Stops the compiler from moving what gives `x` past the next such call.
INLINE vector vector_in_order(vector x)
{
#ifdef INGOT_ISA_AVX2
    __asm__ volatile("" : "+x"(x));
#endif
    return x;
}

INLINE vector vector_clamp(vector x, vector low, vector high)
{
    return vector_min(high, vector_max(low, x));
}

// NaN if either is: a lane of all ones is a NaN.
INLINE vector vector_max_or_nan(vector a, vector b)
{
    __typeof__(a != b) is_nan = a != a; // NOLINT(misc-redundant-expression)
    return (vector)((__typeof__(is_nan))vector_max(a, b) | is_nan);
}

INLINE float vector_sum(vector x)
{
    UNROLL
    for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL
        for (int lane = 0; lane < half; lane++)
            x[lane] += x[lane + half];
    }
    return x[0];
}

#endif
