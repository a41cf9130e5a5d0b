// The scalar ops, as OP_LANE(), and the conversions between lanes, as LANE_from_LANE(). None traps or is
// undefined on any operand. The vector_math headers have the functions that are Ingot's own.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_LANES_H
#define INGOT_KERNELS_FUSED_PRELUDE_LANES_H

#define INLINE static inline __attribute__((always_inline, unused))
#define LIKELY(condition) __builtin_expect(condition, 1)

typedef float f32;
typedef double f64;
typedef __INT8_TYPE__ i8;
typedef __INT16_TYPE__ i16;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

#define DEFINE_UNARY(name, result, operand, value) \
    INLINE result name(operand a) \
    { \
        return (result)(value); \
    }

#define DEFINE_BINARY(name, result, operand, value) \
    INLINE result name(operand a, operand b) \
    { \
        return (result)(value); \
    }

#define DEFINE_REINTERPRET(name, result, operand) \
    INLINE result name(operand a) \
    { \
        result b; \
        __builtin_memcpy(&b, &a, sizeof b); \
        return b; \
    }

DEFINE_REINTERPRET(f32_from_bits, f32, u32)
DEFINE_REINTERPRET(f64_from_bits, f64, u64)
DEFINE_REINTERPRET(bits_from_f32, u32, f32)

// `wrapping` is the type in which the lane's arithmetic cannot overflow. The ordered min and max are for an
// `a` that is not NaN.
#define DEFINE_NUMBER_OPS(lane, wrapping) \
    DEFINE_BINARY(add_##lane, lane, lane, (wrapping)a + (wrapping)b) \
    DEFINE_BINARY(sub_##lane, lane, lane, (wrapping)a - (wrapping)b) \
    DEFINE_BINARY(mul_##lane, lane, lane, ((wrapping)a) * (wrapping)b) \
    DEFINE_UNARY(neg_##lane, lane, lane, -(wrapping)a) \
    DEFINE_BINARY(ordered_min_##lane, lane, lane, a < b ? a : b) \
    DEFINE_BINARY(ordered_max_##lane, lane, lane, a > b ? a : b) \
    DEFINE_BINARY(equal_##lane, i32, lane, -(a == b)) \
    DEFINE_BINARY(less_##lane, i32, lane, -(a < b)) \
    DEFINE_BINARY(less_equal_##lane, i32, lane, -(a <= b)) \
    INLINE lane select_##lane(i32 truth, lane a, lane b) \
    { \
        return truth ? a : b; \
    }

#define DEFINE_LIBM(name, lane, suffix) DEFINE_UNARY(name##_##lane, lane, lane, __builtin_##name##suffix(a))

#define DEFINE_FLOAT_OPS(lane, suffix) \
    DEFINE_NUMBER_OPS(lane, lane) \
    DEFINE_BINARY(div_##lane, lane, lane, a / b) \
    DEFINE_BINARY(rem_##lane, lane, lane, __builtin_fmod##suffix(a, b)) \
    DEFINE_BINARY(min_##lane, lane, lane, __builtin_isnan(a) ? a : ordered_min_##lane(a, b)) \
    DEFINE_BINARY(max_##lane, lane, lane, __builtin_isnan(a) ? a : ordered_max_##lane(a, b)) \
    DEFINE_UNARY(abs_##lane, lane, lane, __builtin_fabs##suffix(a)) \
    DEFINE_UNARY(round_##lane, lane, lane, __builtin_rint##suffix(a)) \
    DEFINE_LIBM(floor, lane, suffix) \
    DEFINE_LIBM(ceil, lane, suffix) \
    DEFINE_LIBM(sqrt, lane, suffix)

#define EACH_FUNCTION(X, lane, suffix) \
    X(erf, lane, suffix) \
    X(tanh, lane, suffix) \
    X(expm1, lane, suffix) \
    X(log1p, lane, suffix) \
    X(sin, lane, suffix) \
    X(cos, lane, suffix) \
    X(tan, lane, suffix) \
    X(asin, lane, suffix) \
    X(acos, lane, suffix) \
    X(atan, lane, suffix) \
    X(sinh, lane, suffix) \
    X(cosh, lane, suffix) \
    X(asinh, lane, suffix) \
    X(acosh, lane, suffix) \
    X(atanh, lane, suffix)

DEFINE_FLOAT_OPS(f32, f)
DEFINE_FLOAT_OPS(f64, )
EACH_FUNCTION(DEFINE_LIBM, f64, )
DEFINE_BINARY(pow_f64, f64, f64, __builtin_pow(a, b))

#define DEFINE_INTEGER_OPS(lane, wrapping) \
    DEFINE_NUMBER_OPS(lane, wrapping) \
    DEFINE_BINARY(min_##lane, lane, lane, ordered_min_##lane(a, b)) \
    DEFINE_BINARY(max_##lane, lane, lane, ordered_max_##lane(a, b)) \
    DEFINE_BINARY(and_##lane, lane, lane, (a & b)) \
    DEFINE_BINARY(or_##lane, lane, lane, a | b) \
    DEFINE_BINARY(xor_##lane, lane, lane, a ^ b) \
    DEFINE_UNARY(not_##lane, lane, lane, ~a) \
    DEFINE_BINARY(shift_left_##lane, lane, lane, (wrapping)b < 8 * sizeof a ? (wrapping)a << b : 0)

DEFINE_INTEGER_OPS(i32, u32)
DEFINE_INTEGER_OPS(i64, u64)
DEFINE_INTEGER_OPS(u64, u64)

INLINE u64 pow_u64(u64 base, u64 exponent)
{
    u64 result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

DEFINE_BINARY(div_u64, u64, u64, b ? a / b : 0)
DEFINE_BINARY(rem_u64, u64, u64, b ? a % b : 0)
DEFINE_BINARY(floor_div_u64, u64, u64, div_u64(a, b))
DEFINE_BINARY(mod_u64, u64, u64, rem_u64(a, b))
DEFINE_UNARY(abs_u64, u64, u64, a)
DEFINE_BINARY(shift_right_u64, u64, u64, b < 64 ? a >> b : 0)

// A divisor of -1 is set apart because the least integer over it traps.
#define DEFINE_SIGNED_OPS(lane, wrapping) \
    DEFINE_BINARY(div_##lane, lane, lane, b == 0 ? 0 : b == -1 ? neg_##lane(a) : a / b) \
    DEFINE_BINARY(rem_##lane, lane, lane, b == 0 || b == -1 ? 0 : a % b) \
    DEFINE_BINARY(floor_div_##lane, lane, lane, div_##lane(a, b) - (rem_##lane(a, b) && (a ^ b) < 0)) \
    DEFINE_BINARY(mod_##lane, lane, lane, rem_##lane(a, b) + (rem_##lane(a, b) && (a ^ b) < 0 ? b : 0)) \
    DEFINE_BINARY(pow_##lane, lane, lane, b >= 0 || a == 1 || a == -1 ? pow_u64((u64)a, (u64)b) : 0) \
    DEFINE_UNARY(abs_##lane, lane, lane, a < 0 ? neg_##lane(a) : a) \
    DEFINE_BINARY(shift_right_##lane, lane, lane, (wrapping)b < 8 * sizeof a ? a >> b : -(a < 0))

DEFINE_SIGNED_OPS(i32, u32)
DEFINE_SIGNED_OPS(i64, u64)

#define DEFINE_CAST(to, from) DEFINE_UNARY(to##_from_##from, to, from, a)

// `limit` is the power of two just above the greatest integer. Fractions are set apart with NaN, or GCC 12
// would give -0 for a negative one that is converted back.
#define DEFINE_TRUNCATION(to, from, least, greatest, limit) \
    DEFINE_UNARY(to##_from_##from, to, from, \
                 !(a <= -1 || a >= 1) ? 0 \
                 : a <= (from)(least) ? (least) \
                 : a >= (from)(limit) ? (greatest) \
                                      : (to)a)

#define DEFINE_FROM_FLOAT(from) \
    DEFINE_CAST(f32, from) \
    DEFINE_CAST(f64, from) \
    DEFINE_TRUNCATION(i32, from, -__INT32_MAX__ - 1, __INT32_MAX__, 0x1p31) \
    DEFINE_TRUNCATION(i64, from, -__INT64_MAX__ - 1, __INT64_MAX__, 0x1p63) \
    DEFINE_TRUNCATION(u64, from, 0, __UINT64_MAX__, 0x1p64)

#define DEFINE_FROM_INTEGER(from) \
    DEFINE_CAST(f32, from) \
    DEFINE_CAST(f64, from) \
    DEFINE_CAST(i32, from) \
    DEFINE_CAST(i64, from) \
    DEFINE_CAST(u64, from)

DEFINE_FROM_FLOAT(f32)
DEFINE_FROM_FLOAT(f64)
DEFINE_FROM_INTEGER(i32)
DEFINE_FROM_INTEGER(i64)
DEFINE_FROM_INTEGER(u64)

// Only a call's first fault is kept.
INLINE i64 checked_index(i64 index, i64 extent, i64 site, struct fault *fault)
{
    if (LIKELY((u64)index < (u64)max_i64(extent, 0)))
        return index;
    i64 wrapped = index < 0 ? add_i64(index, extent) : index;
    if (wrapped >= 0 && wrapped < extent)
        return wrapped;
    struct fault found = {1, site, index, extent}; // CUDA, which also compiles this, has no compound literals
    if (!fault->raised)
        *fault = found;
    return wrapped < 0 || extent < 1 ? 0 : extent - 1;
}

#endif
