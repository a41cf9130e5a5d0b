// Vectors of integers: all that the integer kernels know about an instruction set, in one section for each.
//
// A vector of `words` is as wide as one of floats, and may be seen as 16-bit `halves` or as `bytes`. All
// arithmetic on them wraps. Nothing needs alignment.
//
//   add_pairs(dot, sum, a, b)   sum + each word's two products of signed halves
//   add_bytes(dot, sum, a, b)   sum + each word's four products of a's bytes and b's signed ones
//   add_in_halves(sum, a, b)    halves of sum + each half's two products of a's bytes and b's signed
//                               ones, which must add up to what a half holds
//   widen_to_words(source)      LANES bytes, and likewise widen_to_halves() of twice as many
//   round_to_words(x)           to nearest even, for an x within the range of int32; likewise round_floats()
//   pack_bytes(words, zero)     four vectors, plus `zero`, saturated to uint8, in order
//   load_bytes, store_bytes     touch only `count` bytes, from 1 to a whole vector
//   look_up_bytes(table, x)     each byte's entry among 256, which are aligned to 64 bytes
//   stack_bytes(lines, words)   four vectors whose words hold one byte of each of four lines, in order
//
// An instruction beyond the set's own is assembly, so that the file needs no other flags.
#ifndef INGOT_KERNELS_TUNED_ISA_INTEGERS_H
#define INGOT_KERNELS_TUNED_ISA_INTEGERS_H

#include "kernels/tuned/integer/kernels.h"
#include "kernels/tuned/isa/inner.h"

enum { VECTOR_BYTES = LANES * WORD_BYTES, GROUP_VECTORS = 4 }; // a group has a vector's worth of bytes

// As in the table of tiles.
#if defined(INGOT_ISA_AVX512) || defined(INGOT_ISA_NEON)
enum { INTEGER_ROWS = 6, INTEGER_VECTORS = 4 };
#else
enum { INTEGER_ROWS = 6, INTEGER_VECTORS = 2 };
#endif
enum { INTEGER_COLUMNS = INTEGER_VECTORS * LANES };

typedef int32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t unsigned_words __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES)));

INLINE words load_words(const void *source)
{
    words x;
    memcpy(&x, source, sizeof x);
    return x;
}

INLINE void store_words(void *target, words x)
{
    memcpy(target, &x, sizeof x);
}

INLINE words splat_word(const void *source)
{
    int32_t word;
    memcpy(&word, source, sizeof word);
    return (words){0} + word;
}

INLINE halves even_bytes(words x)
{
    typedef uint16_t bits __attribute__((vector_size(VECTOR_BYTES)));
    return (halves)((bits)x << 8) >> 8;
}

INLINE halves odd_bytes(words x)
{
    return (halves)x >> 8;
}

#if defined(INGOT_ISA_AVX512) && defined(__AVX512BW__)

INLINE words add_pairs(enum dot dot, words sum, words a, words b)
{
    words products;
    if (dot == DOT_WIDENED)
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
    else
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

INLINE words add_bytes(enum dot dot, words sum, words a, words b)
{
    (void)dot;
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

INLINE words widen_to_words(const uint8_t *source)
{
    return (words)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)source));
}

INLINE halves widen_to_halves(const uint8_t *source)
{
    return (halves)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)source));
}

INLINE vector round_floats(vector x)
{
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE words round_to_words(vector x)
{
    return (words)_mm512_cvtps_epi32(x);
}

// Packing and unpacking keep to 128-bit lanes. This transposes words as a matrix of 4 x 4, to make up for it.
INLINE __m512i across_lanes(__m512i x)
{
    return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                    x);
}

INLINE bytes pack_bytes(const words *x, halves zero)
{
    __m512i low = _mm512_adds_epi16(_mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]), (__m512i)zero);
    __m512i high = _mm512_adds_epi16(_mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]), (__m512i)zero);
    return (bytes)across_lanes(_mm512_packus_epi16(low, high));
}

#define HAS_MASKED_BYTES
INLINE bytes load_bytes(const uint8_t *source, int64_t count)
{
    return (bytes)_mm512_maskz_loadu_epi8(~0ULL >> (VECTOR_BYTES - count), source);
}

INLINE void store_bytes(uint8_t *target, bytes x, int64_t count)
{
    _mm512_mask_storeu_epi8(target, ~0ULL >> (VECTOR_BYTES - count), (__m512i)x);
}

INLINE bytes max_bytes(bytes a, bytes b)
{
    return (bytes)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

INLINE bytes min_bytes(bytes a, bytes b)
{
    return (bytes)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

// Permuting bytes is a later extension, so each half finds the pair of entries that holds its own.
INLINE __m512i look_up_pairs(const uint8_t *table, __m512i pairs, __mmask32 is_high)
{
    const __m512i *quarters = (const __m512i *)table;
    return _mm512_mask_blend_epi16(is_high, _mm512_permutex2var_epi16(quarters[0], pairs, quarters[1]),
                                   _mm512_permutex2var_epi16(quarters[2], pairs, quarters[3]));
}

INLINE bytes look_up_bytes(const uint8_t *table, bytes indices)
{
    __m512i x = (__m512i)indices, shifted = _mm512_slli_epi16(x, 8);
    __m512i even = look_up_pairs(table, _mm512_srli_epi16(x, 1), _mm512_movepi16_mask(shifted));
    __m512i odd = look_up_pairs(table, _mm512_srli_epi16(x, 9), _mm512_movepi16_mask(x));
    even = _mm512_mask_srli_epi16(even, _mm512_test_epi16_mask(x, _mm512_set1_epi16(1)), even, 8);
    odd = _mm512_mask_slli_epi16(odd, _mm512_testn_epi16_mask(x, _mm512_set1_epi16(256)), odd, 8);
    return (bytes)_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, even, odd);
}

#define X86(name) _mm512_##name
typedef __m512i x86_vector;

#elif defined(INGOT_ISA_AVX2)

INLINE words add_pairs(enum dot dot, words sum, words a, words b)
{
    words products;
    if (dot == DOT_WIDENED)
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "x"(b));
    else
        __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

INLINE words add_bytes(enum dot dot, words sum, words a, words b)
{
    (void)dot;
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

INLINE words widen_to_words(const uint8_t *source)
{
    return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)source));
}

INLINE halves widen_to_halves(const uint8_t *source)
{
    return (halves)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)source));
}

INLINE vector round_floats(vector x)
{
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE words round_to_words(vector x)
{
    return (words)_mm256_cvtps_epi32(x);
}

INLINE bytes pack_bytes(const words *x, halves zero)
{
    __m256i low = _mm256_adds_epi16(_mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]), (__m256i)zero);
    __m256i high = _mm256_adds_epi16(_mm256_packs_epi32((__m256i)x[2], (__m256i)x[3]), (__m256i)zero);
    return (bytes)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high),
                                              _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// Unpacking keeps to 128-bit lanes, so the words go to the lanes in turn.
INLINE __m256i across_lanes(__m256i x)
{
    return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
}

INLINE bytes max_bytes(bytes a, bytes b)
{
    return (bytes)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

INLINE bytes min_bytes(bytes a, bytes b)
{
    return (bytes)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

// A shuffle takes 16 entries, and gives 0 for an index that the addition has taken past 127.
INLINE bytes look_up_bytes(const uint8_t *table, bytes indices)
{
    __m256i found = {0};
    UNROLL
    for (int first = 0; first < 256; first += 16, indices -= 16)
        found |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(*(const __m128i *)(table + first)),
                                     _mm256_adds_epu8((__m256i)indices, _mm256_set1_epi8(128 - 16)));
    return (bytes)found;
}

#define X86(name) _mm256_##name
typedef __m256i x86_vector;

#elif defined(INGOT_ISA_NEON)

INLINE words add_pairs(enum dot dot, words sum, words a, words b)
{
    (void)dot;
    return vmlal_s16(vmlal_s16(sum, vmovn_s32(a), vmovn_s32(b)), vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
}

#define WITH_DOT_PRODUCT ".arch armv8.2-a+dotprod+i8mm\n\t"

INLINE words add_bytes(enum dot dot, words sum, words a, words b)
{
    if (dot == DOT_SIGNED_BYTES)
        __asm__(WITH_DOT_PRODUCT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"((bytes)a ^ 128), "w"(b));
    else
        __asm__(WITH_DOT_PRODUCT "usdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}

// a holds two rows of eight bytes, and b two columns. The sums are the first row's, then the second's.
INLINE words add_matrices(words sum, words a, words b)
{
    __asm__(WITH_DOT_PRODUCT "usmmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}

INLINE words widen_to_words(const uint8_t *source)
{
    return (words)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((uint8x16_t)splat_word(source)))));
}

INLINE halves widen_to_halves(const uint8_t *source)
{
    return (halves)vmovl_u8(vld1_u8(source));
}

INLINE vector round_floats(vector x)
{
    return vrndnq_f32(x);
}

INLINE words round_to_words(vector x)
{
    return vcvtnq_s32_f32(x);
}

INLINE bytes pack_bytes(const words *x, halves zero)
{
    int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x[0]), x[1]), zero);
    int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x[2]), x[3]), zero);
    return vqmovun_high_s16(vqmovun_s16(low), high);
}

INLINE bytes max_bytes(bytes a, bytes b)
{
    return vmaxq_u8(a, b);
}

INLINE bytes min_bytes(bytes a, bytes b)
{
    return vminq_u8(a, b);
}

INLINE bytes look_up_bytes(const uint8_t *table, bytes indices)
{
    bytes found = {0};
    UNROLL
    for (int first = 0; first < 256; first += 64, indices -= 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), indices);
    return found;
}

#else

// Plain C, for any number of lanes: the emulation of AVX-512 takes it too.

INLINE words add_pairs(enum dot dot, words sum, words a, words b)
{
    (void)dot;
#if defined(__SSE2__) && defined(INGOT_ISA_PORTABLE)
    return sum + __builtin_ia32_pmaddwd128((halves)a, (halves)b);
#else
    words low_a = (words)((unsigned_words)a << 16) >> 16, low_b = (words)((unsigned_words)b << 16) >> 16;
    return sum + low_a * low_b + (a >> 16) * (b >> 16);
#endif
}

INLINE words add_bytes(enum dot dot, words sum, words a, words b)
{
    sum = add_pairs(dot, sum, a & 0xff00ff, (words)even_bytes(b));
    return add_pairs(dot, sum, a >> 8 & 0xff00ff, (words)odd_bytes(b));
}

INLINE words widen_to_words(const uint8_t *source)
{
    uint8_t x __attribute__((vector_size(LANES)));
    memcpy(&x, source, sizeof x);
    return __builtin_convertvector(x, words);
}

INLINE halves widen_to_halves(const uint8_t *source)
{
    uint8_t x __attribute__((vector_size(2 * LANES)));
    memcpy(&x, source, sizeof x);
    return __builtin_convertvector(x, halves);
}

// Saturating at 2^22, which is far past any byte.
INLINE vector round_floats(vector x)
{
    return vector_clamp(x, vector_splat(-0x1p22F), vector_splat(0x1p22F)) + 0x1.8p23F - 0x1.8p23F;
}

INLINE words round_to_words(vector x)
{
    return __builtin_convertvector(round_floats(x), words);
}

INLINE bytes pack_bytes(const words *x, halves zero)
{
    bytes packed = {0};
    for (int i = 0; i < VECTOR_BYTES; i++)
        packed[i] = (uint8_t)min_int(max_int((int64_t)x[i / LANES][i % LANES] + zero[0], 0), UINT8_MAX);
    return packed;
}

INLINE bytes max_bytes(bytes a, bytes b)
{
    bytes first = (bytes)(a > b);
    return (first & a) | (~first & b);
}

INLINE bytes min_bytes(bytes a, bytes b)
{
    bytes first = (bytes)(a < b);
    return (first & a) | (~first & b);
}

INLINE bytes look_up_bytes(const uint8_t *table, bytes indices)
{
    for (int i = 0; i < VECTOR_BYTES; i++)
        indices[i] = table[indices[i]];
    return indices;
}

#endif

#ifndef HAS_MASKED_BYTES
INLINE bytes load_bytes(const uint8_t *source, int64_t count)
{
    bytes x = {0};
    if (count == VECTOR_BYTES)
        return (bytes)load_words(source);
#ifdef INGOT_ISA_AVX2
    if (count % WORD_BYTES == 0)
        return (bytes)vector_load_part((const float *)source, count / WORD_BYTES);
#endif
    memcpy(&x, source, (size_t)count);
    return x;
}

INLINE void store_bytes(uint8_t *target, bytes x, int64_t count)
{
    if (count == VECTOR_BYTES) {
        store_words(target, (words)x);
        return;
    }
    const uint8_t *rest = (const uint8_t *)&x;
    UNROLL
    for (int piece = VECTOR_BYTES / 2; piece > 0; piece /= 2) {
        if (count & piece) {
            memcpy(target, rest, (size_t)piece);
            target += piece;
            rest += piece;
        }
    }
}
#endif

// LANES bytes of each, as the low and the high halves of words.
INLINE words pair_bytes(const uint8_t *low, const uint8_t *high)
{
#ifdef INGOT_ISA_AVX2
    return (words)_mm256_cvtepu8_epi16(
        _mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i *)low), _mm_loadl_epi64((const __m128i *)high)));
#else
    return widen_to_words(low) | widen_to_words(high) << 16;
#endif
}

INLINE words add_in_halves(words sum, words a, words b)
{
#ifdef X86
    words products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
    return sum;
#else
    typedef uint16_t bits __attribute__((vector_size(VECTOR_BYTES)));
    return (words)((bits)sum + ((bits)a & 0xff) * (bits)even_bytes(b) + ((bits)a >> 8) * (bits)odd_bytes(b));
#endif
}

INLINE words multiply_to_halves(words a, words b)
{
#ifdef X86
    return (words)X86(maddubs_epi16)((x86_vector)a, (x86_vector)b);
#else
    return add_in_halves((words){0}, a, b);
#endif
}

// Each word's two halves, added.
INLINE words widen_sums(words x)
{
#ifdef X86
    return (words)X86(madd_epi16)((x86_vector)x, X86(set1_epi16)(1));
#else
    return add_pairs(DOT_WIDENED, (words){0}, x, (words){0} + 0x10001);
#endif
}

INLINE words max_words(words a, words b)
{
#ifdef X86
    return (words)X86(max_epi32)((x86_vector)a, (x86_vector)b);
#else
    words first = a > b;
    return (first & a) | (~first & b);
#endif
}

// In every lane, the greatest of x's, or else their sum.
INLINE words across_words(words x, bool is_max)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        words other;
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            other[lane] = x[lane ^ distance];
        x = is_max ? max_words(x, other) : (words)((unsigned_words)x + (unsigned_words)other);
    }
    return x;
}

// zip_bytes() and zip_halves() interleave the low or the high halves of two vectors, or of each 128-bit lane.
#if defined(X86)
#define DEFINE_ZIP(type, unit) \
    INLINE type zip_##type(type a, type b, bool high) \
    { \
        return (type)(high ? X86(unpackhi_##unit)((x86_vector)a, (x86_vector)b) \
                           : X86(unpacklo_##unit)((x86_vector)a, (x86_vector)b)); \
    }
#define BEFORE_ZIPPING(x) ((bytes)across_lanes((x86_vector)(x)))
#elif defined(INGOT_ISA_NEON)
#define DEFINE_ZIP(type, unit) \
    INLINE type zip_##type(type a, type b, bool high) \
    { \
        return high ? vzip2q_##type(a, b) : vzip1q_##type(a, b); \
    }
#define vzip1q_bytes vzip1q_u8
#define vzip2q_bytes vzip2q_u8
#define vzip1q_halves vzip1q_s16
#define vzip2q_halves vzip2q_s16
#define BEFORE_ZIPPING(x) (x)
#else
#define DEFINE_ZIP(type, unit) \
    INLINE type zip_##type(type a, type b, bool high) \
    { \
        enum { HALF = sizeof a / sizeof a[0] / 2 }; \
        type zipped = {0}; \
        for (int i = 0; i < 2 * HALF; i++) \
            zipped[i] = (i % 2 ? b : a)[i / 2 + (high ? HALF : 0)]; \
        return zipped; \
    }
#define BEFORE_ZIPPING(x) (x)
#endif
DEFINE_ZIP(bytes, epi8)
DEFINE_ZIP(halves, epi16)

INLINE void stack_bytes(bytes first, bytes second, bytes third, bytes fourth, words *stacked)
{
    first = BEFORE_ZIPPING(first);
    second = BEFORE_ZIPPING(second);
    third = BEFORE_ZIPPING(third);
    fourth = BEFORE_ZIPPING(fourth);
    UNROLL
    for (int v = 0; v < GROUP_VECTORS; v++)
        stacked[v] = (words)zip_halves((halves)zip_bytes(first, second, v / 2),
                                       (halves)zip_bytes(third, fourth, v / 2), v % 2);
}

// The kinds of product that this set has besides DOT_WIDENED, as X(name, dot).
#if defined(INGOT_ISA_AVX512) || defined(INGOT_ISA_AVX2)
#define EACH_BYTE_DOT(X) X(bytes, DOT_BYTES)
#define HAS_16_BIT_SUMS
#elif defined(INGOT_ISA_NEON)
#define EACH_BYTE_DOT(X) X(signed_bytes, DOT_SIGNED_BYTES) X(matrices, DOT_MATRICES)
#else
#define EACH_BYTE_DOT(X)
#endif

#define DECLARE_DOT(name, dot) \
    integer_multiply ISA_NAME(multiply_##name), ISA_NAME(multiply_pairs_##name); \
    blockwise_multiply ISA_NAME(blockwise_##name); \
    depthwise_kernel ISA_NAME(depthwise_##name); \
    grouped_kernel ISA_NAME(grouped_##name); \
    int64_t ISA_NAME(peak_##name)(int64_t rounds, int32_t * data);
DECLARE_DOT(widened, DOT_WIDENED)
EACH_BYTE_DOT(DECLARE_DOT)

depthwise_kernel ISA_NAME(depthwise_pairs);
grouped_kernel ISA_NAME(grouped_pairs);
bool ISA_NAME(make_short_runs)(const struct short_runs *runs, double outlier_share);
integer_multiply ISA_NAME(multiply_short_runs);
blockwise_multiply ISA_NAME(blockwise_floats);
void ISA_NAME(quantize_runs)(char *target, const float *row, int64_t runs, int64_t length, int32_t offset,
                             int bits);
void ISA_NAME(find_terms)(const struct column_request *request, struct column_terms *terms);
void ISA_NAME(integer_winograd_input)(const struct integer_patch *patch);
void ISA_NAME(integer_winograd_output)(const struct integer_points *points);

#endif
