// The scalar ops, as OP_LANE(), and the conversions between lanes, as LANE_from_LANE(). None traps or is
// undefined on any operand. vector_math.h has exp, log, erf, tanh and sigmoid for f32.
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
    DEFINE_BINARY(pow_##lane, lane, lane, __builtin_pow##suffix(a, b)) \
    DEFINE_BINARY(min_##lane, lane, lane, __builtin_isnan(a) ? a : ordered_min_##lane(a, b)) \
    DEFINE_BINARY(max_##lane, lane, lane, __builtin_isnan(a) ? a : ordered_max_##lane(a, b)) \
    DEFINE_UNARY(abs_##lane, lane, lane, __builtin_fabs##suffix(a)) \
    DEFINE_UNARY(round_##lane, lane, lane, __builtin_rint##suffix(a)) \
    DEFINE_LIBM(floor, lane, suffix) \
    DEFINE_LIBM(ceil, lane, suffix) \
    DEFINE_LIBM(sqrt, lane, suffix) \
    DEFINE_LIBM(expm1, lane, suffix) \
    DEFINE_LIBM(log1p, lane, suffix) \
    DEFINE_LIBM(sin, lane, suffix) \
    DEFINE_LIBM(cos, lane, suffix) \
    DEFINE_LIBM(tan, lane, suffix) \
    DEFINE_LIBM(asin, lane, suffix) \
    DEFINE_LIBM(acos, lane, suffix) \
    DEFINE_LIBM(atan, lane, suffix) \
    DEFINE_LIBM(sinh, lane, suffix) \
    DEFINE_LIBM(cosh, lane, suffix) \
    DEFINE_LIBM(asinh, lane, suffix) \
    DEFINE_LIBM(acosh, lane, suffix) \
    DEFINE_LIBM(atanh, lane, suffix)

DEFINE_FLOAT_OPS(f32, f)
DEFINE_FLOAT_OPS(f64, )
DEFINE_LIBM(exp, f64, )
DEFINE_LIBM(log, f64, )
DEFINE_LIBM(erf, f64, )
DEFINE_LIBM(tanh, f64, )
DEFINE_UNARY(sigmoid_f64, f64, f64, 1 / (1 + exp_f64(-a)))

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

// `limit` is the power of two just above the greatest integer.
#define DEFINE_TRUNCATION(to, from, least, greatest, limit) \
    DEFINE_UNARY(to##_from_##from, to, from, \
                 __builtin_isnan(a)   ? 0 \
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
    i64 wrapped = index < 0 ? add_i64(index, extent) : index;
    if (LIKELY(wrapped >= 0 && wrapped < extent))
        return wrapped;
    struct fault found = {1, site, index, extent}; // CUDA, which also compiles this, has no compound literals
    if (!fault->raised)
        *fault = found;
    return wrapped < 0 || extent < 1 ? 0 : extent - 1;
}

#endif
