// Vectors of f32 and i32. vector_OP_LANE() gives in each lane exactly what OP_LANE() would.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_H

#define EACH_OF_2(F) F(0), F(1)
#define EACH_OF_4(F) EACH_OF_2(F), F(2), F(3)
#define EACH_OF_8(F) EACH_OF_4(F), F(4), F(5), F(6), F(7)
#define EACH_OF_16(F) EACH_OF_8(F), F(8), F(9), F(10), F(11), F(12), F(13), F(14), F(15)

// EACH_LANE(F) is the initialiser {F(0), F(1), ...}. X86(name) is the instruction for this width.
#if defined(__AVX512F__)
#define VECTOR_AVX512
#define LANES 16
#define EACH_LANE EACH_OF_16
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define VECTOR_AVX2
#define LANES 8
#define EACH_LANE EACH_OF_8
#define X86(name) __builtin_ia32_##name##256
#else
#define LANES 4
#define EACH_LANE EACH_OF_4
#ifdef __SSE2__
#define X86(name) __builtin_ia32_##name
#endif
#endif

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define HAS_FMA
#endif

// Not inlined, so that a batch of functions compiles each once.
#define SHARED static __attribute__((noinline, unused))

// The listed lanes of a and then b. `type` is a vector of as many integers of their size.
#ifdef __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle(a, b, (type){__VA_ARGS__})
#endif

typedef f32 vector_f32 __attribute__((vector_size(4 * LANES)));
typedef i32 vector_i32 __attribute__((vector_size(4 * LANES)));
typedef u32 vector_u32 __attribute__((vector_size(4 * LANES)));

// Two registers. It is only for arithmetic inside a function, since GCC compares such vectors lane by lane.
typedef f64 vector_f64 __attribute__((vector_size(8 * LANES)));
#define AS_DOUBLES(a) __builtin_convertvector(a, vector_f64)

#define LANE_NUMBER(l) l
#define LANE_SAME(l) a
DEFINE_UNARY(splat_f32, vector_f32, f32, ((vector_f32){EACH_LANE(LANE_SAME)}))
DEFINE_UNARY(splat_i32, vector_i32, i32, ((vector_i32){EACH_LANE(LANE_SAME)}))

DEFINE_UNARY(counting_from, vector_i32, i64, ((vector_u32){EACH_LANE(LANE_NUMBER)} + (u32)a))

// True in the first `a` lanes.
DEFINE_UNARY(first_lanes, vector_i32, i64, counting_from(0) < (i32)a)

INLINE int any_lane(vector_i32 truth)
{
#if defined(__AVX512DQ__)
    return __builtin_ia32_cvtd2mask512(truth);
#elif defined(X86)
    return X86(movmskps)((vector_f32)truth);
#else
    i32 any = 0;
    for (int l = 0; l < LANES; l++)
        any |= truth[l];
    return any;
#endif
}

#define DEFINE_LANE_BY_LANE(name, lane, call) \
    INLINE vector_##lane vector_##name##_##lane(vector_##lane a) \
    { \
        for (int l = 0; l < LANES; l++) \
            a[l] = call(a[l]); \
        return a; \
    }

INLINE vector_f32 vector_select_f32(vector_i32 truth, vector_f32 a, vector_f32 b)
{
#ifdef VECTOR_AVX2
    return X86(blendvps)(b, a, (vector_f32)truth);
#else
    return (vector_f32)((truth & (vector_i32)a) | (~truth & (vector_i32)b));
#endif
}

// The ordered min and max give b unless a is beyond it, and so when either is NaN.
#if defined(VECTOR_AVX512)

// The last arguments of a builtin: no lane is masked, and rounding is as the processor is set.
#define UNMASKED(name, ...) __builtin_ia32_##name##_mask(__VA_ARGS__, 0xffff, 4)
#ifdef __clang__
#define PLAIN(name, ...) __builtin_ia32_##name(__VA_ARGS__, 4)
#else
#define PLAIN(name, ...) UNMASKED(name, __VA_ARGS__, a)
#endif

INLINE vector_f32 vector_fma(vector_f32 a, vector_f32 b, vector_f32 c)
{
    return UNMASKED(vfmaddps512, a, b, c);
}

DEFINE_UNARY(vector_round_f32, vector_f32, vector_f32, UNMASKED(rndscaleps, a, 8, a))
DEFINE_UNARY(vector_floor_f32, vector_f32, vector_f32, UNMASKED(rndscaleps, a, 9, a))
DEFINE_UNARY(vector_ceil_f32, vector_f32, vector_f32, UNMASKED(rndscaleps, a, 10, a))
DEFINE_UNARY(vector_sqrt_f32, vector_f32, vector_f32, PLAIN(sqrtps512, a))
DEFINE_BINARY(vector_ordered_min_f32, vector_f32, vector_f32, PLAIN(minps512, a, b))
DEFINE_BINARY(vector_ordered_max_f32, vector_f32, vector_f32, PLAIN(maxps512, a, b))

#elif defined(VECTOR_AVX2)

INLINE vector_f32 vector_fma(vector_f32 a, vector_f32 b, vector_f32 c)
{
    return X86(vfmaddps)(a, b, c);
}

DEFINE_UNARY(vector_round_f32, vector_f32, vector_f32, X86(roundps)(a, 8))
DEFINE_UNARY(vector_floor_f32, vector_f32, vector_f32, X86(roundps)(a, 9))
DEFINE_UNARY(vector_ceil_f32, vector_f32, vector_f32, X86(roundps)(a, 10))

#elif defined(__aarch64__)

INLINE vector_f32 vector_fma(vector_f32 a, vector_f32 b, vector_f32 c)
{
    __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

#define DEFINE_NEON(name, instruction) \
    INLINE vector_f32 vector_##name##_f32(vector_f32 a) \
    { \
        __asm__(instruction " %0.4s, %1.4s" : "=w"(a) : "w"(a)); \
        return a; \
    }

DEFINE_NEON(round, "frintn")
DEFINE_NEON(floor, "frintm")
DEFINE_NEON(ceil, "frintp")
DEFINE_NEON(sqrt, "fsqrt")

#else

// Rounds twice where the processor has no fused multiply-add.
INLINE vector_f32 vector_fma(vector_f32 a, vector_f32 b, vector_f32 c)
{
#ifdef __FP_FAST_FMAF
#define LANE_FMA(l) __builtin_fmaf(a[l], b[l], c[l])
    return (vector_f32){EACH_LANE(LANE_FMA)};
#else
    return a * b + c;
#endif
}

DEFINE_LANE_BY_LANE(round, f32, round_f32)
DEFINE_LANE_BY_LANE(floor, f32, floor_f32)
DEFINE_LANE_BY_LANE(ceil, f32, ceil_f32)
#ifndef X86
DEFINE_LANE_BY_LANE(sqrt, f32, sqrt_f32)
#endif

#endif

#if defined(X86)
DEFINE_BINARY(vector_ordered_min_f32, vector_f32, vector_f32, X86(minps)(a, b))
DEFINE_BINARY(vector_ordered_max_f32, vector_f32, vector_f32, X86(maxps)(a, b))
DEFINE_UNARY(vector_sqrt_f32, vector_f32, vector_f32, X86(sqrtps)(a))
#elif !defined(VECTOR_AVX512)
DEFINE_BINARY(vector_ordered_min_f32, vector_f32, vector_f32, vector_select_f32(a < b, a, b))
DEFINE_BINARY(vector_ordered_max_f32, vector_f32, vector_f32, vector_select_f32(a > b, a, b))
#endif

INLINE vector_i32 vector_select_i32(vector_i32 truth, vector_i32 a, vector_i32 b)
{
    return (vector_i32)vector_select_f32(truth, (vector_f32)a, (vector_f32)b);
}

#define DEFINE_VECTOR_OPS(lane, vector, wrapping) \
    DEFINE_BINARY(vector_add_##lane, vector, vector, (wrapping)a + (wrapping)b) \
    DEFINE_BINARY(vector_sub_##lane, vector, vector, (wrapping)a - (wrapping)b) \
    DEFINE_BINARY(vector_mul_##lane, vector, vector, ((wrapping)a) * (wrapping)b) \
    DEFINE_UNARY(vector_neg_##lane, vector, vector, -(wrapping)a) \
    DEFINE_BINARY(vector_equal_##lane, vector_i32, vector, a == b) \
    DEFINE_BINARY(vector_less_##lane, vector_i32, vector, a < b) \
    DEFINE_BINARY(vector_less_equal_##lane, vector_i32, vector, a <= b)

DEFINE_VECTOR_OPS(f32, vector_f32, vector_f32)
DEFINE_VECTOR_OPS(i32, vector_i32, vector_u32)

DEFINE_UNARY(vector_is_nan, vector_i32, vector_f32, a != a) // NOLINT(misc-redundant-expression)
DEFINE_BINARY(vector_div_f32, vector_f32, vector_f32, a / b)
DEFINE_UNARY(vector_abs_f32, vector_f32, vector_f32, (vector_i32)a & 0x7fffffff)
DEFINE_BINARY(vector_min_f32, vector_f32, vector_f32,
              vector_select_f32(vector_is_nan(a), a, vector_ordered_min_f32(a, b)))
DEFINE_BINARY(vector_max_f32, vector_f32, vector_f32,
              vector_select_f32(vector_is_nan(a), a, vector_ordered_max_f32(a, b)))

DEFINE_BINARY(vector_min_i32, vector_i32, vector_i32, vector_select_i32(a < b, a, b))
DEFINE_BINARY(vector_max_i32, vector_i32, vector_i32, vector_select_i32(a > b, a, b))
DEFINE_UNARY(vector_abs_i32, vector_i32, vector_i32, vector_max_i32(a, vector_neg_i32(a)))
DEFINE_BINARY(vector_and_i32, vector_i32, vector_i32, (a & b))
DEFINE_BINARY(vector_or_i32, vector_i32, vector_i32, a | b)
DEFINE_BINARY(vector_xor_i32, vector_i32, vector_i32, a ^ b)
DEFINE_UNARY(vector_not_i32, vector_i32, vector_i32, ~a)

// A quotient of doubles is never rounded as far as the next whole number.
INLINE vector_i32 vector_div_i32(vector_i32 a, vector_i32 b)
{
    vector_i32 special = (b == 0) | (b == -1), divisor = vector_select_i32(special, splat_i32(1), b);
    vector_i32 quotient = __builtin_convertvector(AS_DOUBLES(a) / AS_DOUBLES(divisor), vector_i32);
    return vector_select_i32(special, vector_neg_i32(a) & b, quotient);
}

DEFINE_UNARY(vector_f32_from_i32, vector_f32, vector_i32, __builtin_convertvector(a, vector_f32))

INLINE vector_i32 vector_i32_from_f32(vector_f32 a)
{
    vector_i32 fits = vector_abs_f32(a) < 0x1p31F;
    vector_i32 beyond = ((a > 0) & __INT32_MAX__) | ((a < 0) & ~__INT32_MAX__);
    vector_f32 safe = (vector_f32)((vector_i32)a & fits);
    return vector_select_i32(fits, __builtin_convertvector(safe, vector_i32), beyond);
}

// The same, for lanes that are NaN or lie from 0 to below 2^31.
DEFINE_UNARY(vector_i32_from_natural, vector_i32, vector_f32,
             __builtin_convertvector(vector_ordered_max_f32(a, splat_f32(0)), vector_i32))

DEFINE_UNARY(vector_narrow_uint8, vector_i32, vector_i32, a & 255)
DEFINE_UNARY(vector_narrow_int8, vector_i32, vector_i32, ((a & 255) ^ 128) - 128)

// fold_OP_LANE() combines a vector's lanes, by halves.
#define LANE_ACROSS_8(l) a[((l) ^ 8) % LANES]
#define LANE_ACROSS_4(l) a[((l) ^ 4) % LANES]
#define LANE_ACROSS_2(l) a[(l) ^ 2]
#define DEFINE_FOLD(op, lane) \
    INLINE lane fold_##op##_##lane(vector_##lane a) \
    { \
        if (LANES > 8) \
            a = vector_##op##_##lane(a, (vector_##lane){EACH_LANE(LANE_ACROSS_8)}); \
        if (LANES > 4) \
            a = vector_##op##_##lane(a, (vector_##lane){EACH_LANE(LANE_ACROSS_4)}); \
        a = vector_##op##_##lane(a, (vector_##lane){EACH_LANE(LANE_ACROSS_2)}); \
        return op##_##lane(a[0], a[1]); \
    }

DEFINE_FOLD(add, f32)
DEFINE_FOLD(mul, f32)
DEFINE_FOLD(ordered_min, f32)
DEFINE_FOLD(ordered_max, f32)
DEFINE_FOLD(add, i32)
DEFINE_FOLD(mul, i32)
DEFINE_FOLD(min, i32)
DEFINE_FOLD(max, i32)
DEFINE_UNARY(fold_min_f32, f32, vector_f32,
             LIKELY(!any_lane(vector_is_nan(a))) ? fold_ordered_min_f32(a) : NOT_A_NUMBER)
DEFINE_UNARY(fold_max_f32, f32, vector_f32,
             LIKELY(!any_lane(vector_is_nan(a))) ? fold_ordered_max_f32(a) : NOT_A_NUMBER)

// The same for an array of lanes, into its first.
#define FOLD_HALF(op, lanes, half) \
    _Pragma("omp simd") for (int l = 0; l < (half) % LANES; l++)(lanes)[l] = \
        op((lanes)[l], (lanes)[l + (half)])
#define FOLD_LANES(op, lanes) \
    FOLD_HALF(op, lanes, 8); \
    FOLD_HALF(op, lanes, 4); \
    FOLD_HALF(op, lanes, 2); \
    FOLD_HALF(op, lanes, 1)

// What checked_index() gives, with no branch. Where it would record a fault, this sets bits of `*outside`.
INLINE i64 clamped_index(i64 index, i64 extent, i64 *outside)
{
    i64 wrapped = add_i64(index, index < 0 ? extent : 0);
    i64 capped = min_i64(wrapped, sub_i64(extent, 1)), clamped = max_i64(capped, 0);
    *outside |= (clamped ^ wrapped) | (clamped ^ capped);
    return clamped;
}

#endif
