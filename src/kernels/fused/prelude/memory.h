// Element types in memory. TYPE_element holds one; decode_TYPE() gives it in its lane, and encode_TYPE()
// takes it back. Narrow floats convert as they do in ml_dtypes.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_MEMORY_H
#define INGOT_KERNELS_FUSED_PRELUDE_MEMORY_H

// The magnitude of a float narrower than f32, read as if every code were finite.
INLINE f32 decode_magnitude(u32 code, int fraction_bits, int bias)
{
    if (code >> fraction_bits)
        return f32_from_bits((code << (23 - fraction_bits)) + ((u32)(127 - bias) << 23));
    return (f32)code * f32_from_bits((u32)(128 - bias - fraction_bits) << 23);
}

// Rounds to nearest even. Overflow, infinity and NaN give a code above every finite one.
INLINE u32 encode_magnitude(f32 value, int fraction_bits, int bias)
{
    int dropped = 23 - fraction_bits;
    u32 bits = bits_from_f32(value) & 0x7fffffff;
    if (bits < (u32)(128 - bias) << 23) {
        // The addition rounds to a multiple of the least subnormal.
        u32 large = (u32)(128 - bias + dropped) << 23;
        return bits_from_f32(f32_from_bits(bits) + f32_from_bits(large)) - large;
    }
    bits -= (u32)(127 - bias) << 23;
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// A float with an all-ones exponent for infinity and NaN, whose sign is bit `width - 1`.
INLINE f32 decode_ieee(u32 code, int width, int fraction_bits, int bias)
{
    u32 magnitude = code & ((1U << (width - 1)) - 1);
    u32 infinity = (u32)(2 * bias + 1) << fraction_bits;
    u32 bits = magnitude < infinity    ? bits_from_f32(decode_magnitude(magnitude, fraction_bits, bias))
               : magnitude == infinity ? 0x7f800000
                                       : 0x7fc00000 | magnitude << (23 - fraction_bits);
    return f32_from_bits(bits | code >> (width - 1) << 31);
}

// NaN keeps the top of its payload and becomes quiet, as it does in the processor's own conversion.
INLINE u32 encode_ieee(f32 value, int width, int fraction_bits, int bias)
{
    u32 infinity = (u32)(2 * bias + 1) << fraction_bits;
    u32 bits = bits_from_f32(value);
    u32 code = encode_magnitude(value, fraction_bits, bias);
    if (code > infinity)
        code = infinity;
    if (__builtin_isnan(value))
        code |= ((bits & 0x7fffff) | 0x400000) >> (23 - fraction_bits);
    return code | bits >> 31 << (width - 1);
}

INLINE f32 decode_signed(u32 code, u32 sign, int fraction_bits, int bias)
{
    f32 magnitude = decode_magnitude(code & (sign - 1), fraction_bits, bias);
    return code & sign ? -magnitude : magnitude;
}

// For formats with no infinity, where all that is too large becomes the greatest code.
INLINE u32 encode_signed(f32 value, u32 sign, int fraction_bits, int bias)
{
    u32 code = encode_magnitude(value, fraction_bits, bias);
    return (code < sign ? code : sign - 1) | (bits_from_f32(value) >> 31 ? sign : 0);
}

// For the 8-bit formats in which negative zero's code means NaN.
INLINE u32 encode_unsigned_zero(f32 value, int fraction_bits, int bias)
{
    u32 code = encode_magnitude(value, fraction_bits, bias);
    return code > 0x7f ? 0x80 : code && value < 0 ? code | 0x80 : code;
}

INLINE u32 round_to_bfloat16(f32 value)
{
    u32 bits = bits_from_f32(value);
    return __builtin_isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// To the nearest power of two, halves up. Zero and all that is negative or too large become NaN.
INLINE u32 round_to_exponent(f32 value)
{
    u32 bits = bits_from_f32(value);
    if (bits == 0 || bits >= 0x7f400000)
        return 0xff;
    return bits < 0x600000 ? 0 : (bits + 0x400000) >> 23;
}

#define NOT_A_NUMBER __builtin_nanf("")

// X(INGOT_TYPE without its prefix, name, how it is held, lane, decoded from `a`, encoded from `a`)
#define ELEMENT_FORMATS(X) \
    X(FLOAT32, float32, f32, f32, a, a) \
    X(FLOAT64, float64, f64, f64, a, a) \
    X(INT32, int32, i32, i32, a, a) \
    X(INT64, int64, i64, i64, a, a) \
    X(UINT64, uint64, u64, u64, a, a) \
    X(UINT32, uint32, u32, i64, a, a) \
    X(INT16, int16, i16, i32, a, a) \
    X(UINT16, uint16, u16, i32, a, a) \
    X(INT8, int8, u8, i32, (a ^ 128) - 128, a) \
    X(UINT8, uint8, u8, i32, a, a) \
    X(INT4, int4, u8, i32, ((a & 15) ^ 8) - 8, a & 15) \
    X(UINT4, uint4, u8, i32, a & 15, a & 15) \
    X(INT2, int2, u8, i32, ((a & 3) ^ 2) - 2, a & 3) \
    X(UINT2, uint2, u8, i32, a & 3, a & 3) \
    X(BOOL, bool, u8, i32, -(a != 0), a != 0) \
    X(FLOAT16, float16, u16, f32, decode_ieee(a, 16, 10, 15), encode_ieee(a, 16, 10, 15)) \
    X(BFLOAT16, bfloat16, u16, f32, f32_from_bits((u32)a << 16), round_to_bfloat16(a)) \
    X(FLOAT8_E5M2, float8_e5m2, u8, f32, decode_ieee(a, 8, 2, 15), encode_ieee(a, 8, 2, 15)) \
    X(FLOAT8_E4M3FN, float8_e4m3fn, u8, f32, \
      (a & 0x7f) == 0x7f ? (a & 0x80 ? -NOT_A_NUMBER : NOT_A_NUMBER) : decode_signed(a, 0x80, 3, 7), \
      encode_signed(a, 0x80, 3, 7)) \
    X(FLOAT8_E4M3FNUZ, float8_e4m3fnuz, u8, f32, a == 0x80 ? NOT_A_NUMBER : decode_signed(a, 0x80, 3, 8), \
      encode_unsigned_zero(a, 3, 8)) \
    X(FLOAT8_E5M2FNUZ, float8_e5m2fnuz, u8, f32, a == 0x80 ? NOT_A_NUMBER : decode_signed(a, 0x80, 2, 16), \
      encode_unsigned_zero(a, 2, 16)) \
    X(FLOAT4_E2M1, float4_e2m1fn, u8, f32, decode_signed(a, 8, 1, 1), \
      __builtin_isnan(a) ? ~bits_from_f32(a) >> 31 << 3 : encode_signed(a, 8, 1, 1)) \
    X(FLOAT8_E8M0, float8_e8m0fnu, u8, f32, \
      a == 0xff ? NOT_A_NUMBER : f32_from_bits(a ? (u32)a << 23 : 0x400000), round_to_exponent(a))

#define DEFINE_FORMAT(id, name, held, lane, decoded, encoded) \
    typedef held name##_element; \
    DEFINE_UNARY(decode_##name, lane, held, decoded) \
    DEFINE_UNARY(encode_##name, held, lane, encoded)

ELEMENT_FORMATS(DEFINE_FORMAT)

#endif
