// Each AVX-512 builtin of the prelude, beside Intel's intrinsic for the same job. Compiled with SIDE defined
// as PRELUDE and as INTEL, this must give the same machine code.
#include <immintrin.h>

#include "kernels/fused/prelude.h"

#define PRELUDE(ours, theirs) ours
#define INTEL(ours, theirs) theirs
#define PAIR(name, ours, theirs) \
    void check_##name(vector_f32 a, vector_f32 b, vector_f32 c, void *data, i64 count, vector_f32 *result) \
    { \
        SIDE(ours, theirs); \
    }
#define VALUES(name, ours, theirs) PAIR(name, *result = ours, *result = theirs)
#define ROUNDED(direction) _mm512_roundscale_ps(a, _MM_FROUND_TO_##direction | _MM_FROUND_NO_EXC)
#define KEEP(x) __asm__ volatile("" : : "v"(x))
#define MASK ((__mmask16)((1U << count) - 1))

VALUES(fma, vector_fma(a, b, c), _mm512_fmadd_ps(a, b, c))
VALUES(min, vector_ordered_min_f32(a, b), _mm512_min_ps(a, b))
VALUES(max, vector_ordered_max_f32(a, b), _mm512_max_ps(a, b))
VALUES(sqrt, vector_sqrt_f32(a), _mm512_sqrt_ps(a))
VALUES(round, vector_round_f32(a), ROUNDED(NEAREST_INT))
VALUES(floor, vector_floor_f32(a), ROUNDED(NEG_INF))
VALUES(ceil, vector_ceil_f32(a), ROUNDED(POS_INF))
VALUES(widen, load_float16(data), _mm512_cvtph_ps(_mm256_loadu_si256(data)))
VALUES(load, load_first(data, count), _mm512_maskz_loadu_ps(MASK, data))
PAIR(narrow, unaligned_i16 x; store_float16((u16 *)&x, a);
     KEEP(x), __m256i x = _mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT); KEEP(x))
PAIR(bytes, __m128i x; store_low_bytes(&x, (vector_i32)a);
     KEEP(x), __m128i x = _mm512_cvtepi32_epi8((__m512i)a); KEEP(x))
PAIR(any, *(int *)data = any_lane((vector_i32)a), *(int *)data = _mm512_movepi32_mask((__m512i)a))
