// exp, log, erf, tanh and sigmoid of f32, without branches. docs/internals/generated-code.md gives their
// accuracy.
//
// The coefficients are minimax fits of relative error over the stated ranges.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MATH_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MATH_H

// One step of Horner's rule.
INLINE vector_f32 horner(vector_f32 sum, vector_f32 x, f32 coefficient)
{
    return vector_fma(sum, x, splat_f32(coefficient));
}

// NaN passes through.
INLINE vector_f32 vector_clamp(vector_f32 x, f32 low, f32 high)
{
    return vector_ordered_min_f32(splat_f32(high), vector_ordered_max_f32(splat_f32(low), x));
}

// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
#define LN2_HIGH 0.693359375F
#define LN2_LOW (-2.12194440e-4F)

// 2 exp(x - n ln 2), where that difference is at most 0.3467 either way.
INLINE vector_f32 twice_exp_of_rest(vector_f32 x, vector_f32 n)
{
    vector_f32 r = vector_fma(n, splat_f32(-LN2_LOW), vector_fma(n, splat_f32(-LN2_HIGH), x));
    vector_f32 p = horner(splat_f32(0.00276291184F), r, 0.0167374704F);
    p = horner(p, r, 0.083336778F);
    p = horner(p, r, 0.333330423F);
    p = horner(p, r, 0.999999881F);
    p = horner(p, r, 2.0F);
    return horner(p, r, 2.0F);
}

// That is multiplied by 2^(n - 1), which is a float for the greatest n, 128. Masked scores give 0 with no
// underflow, which would be slow.
INLINE vector_f32 vector_exp_f32(vector_f32 x)
{
#ifdef __AVX512DQ__
    enum { NOT_LESS = 21 }; // and so true for NaN
    const f32 shifter = 0x1.8p23F;
    u16 counts = __builtin_ia32_cmpps512_mask(x, splat_f32(-104.0F), NOT_LESS, 0xffff, 4);
    x = vector_ordered_min_f32(splat_f32(89.0F), x);
    vector_f32 shifted = horner(x, splat_f32(1.44269504F), shifter);
    return __builtin_ia32_scalefps512_mask(twice_exp_of_rest(x, shifted - shifter), shifted - (shifter + 1),
                                           splat_f32(0), counts, 4);
#else
    // A tiny result is made 2^32 times too large and then scaled, which rounds it to a denormal. The power's
    // bits are then 0 for the least n, -158.
    const f32 usual = 0x1.8p23F + 126; // adding it leaves n + 126 in the low bits
    vector_i32 tiny = x < -80.0F;
    vector_f32 shifter = vector_select_f32(tiny, splat_f32(usual + 32), splat_f32(usual));
    x = vector_clamp(x, -109.5F, 89.0F);
    vector_f32 shifted = vector_fma(x, splat_f32(1.44269504F), shifter);
    vector_f32 p = twice_exp_of_rest(x, shifted - shifter) * (vector_f32)((vector_u32)shifted << 23);
    return p * vector_select_f32(tiny, splat_f32(0x1p-32F), splat_f32(1));
#endif
}

// With x = r - n ln 2, exp(-x) is 2^n (p - r) / (p + r), where p = r coth(r / 2). That division and the
// sigmoid's own are one. At the ends of the range, the bits of 2^n are those of 0 and of infinity.
INLINE vector_f32 vector_sigmoid_f32(vector_f32 x)
{
    const f32 shifter = 0x1.8p23F + 127;
    x = vector_clamp(x, -88.75F, 88.0F);
    vector_f32 shifted = horner(x, splat_f32(-1.44269504F), shifter);
    vector_f32 n = shifted - shifter;
#ifdef HAS_FMA
    vector_f32 r = vector_fma(n, splat_f32(LN2_HIGH + LN2_LOW), x);
#else
    vector_f32 r = vector_fma(n, splat_f32(LN2_LOW), vector_fma(n, splat_f32(LN2_HIGH), x));
#endif
    vector_f32 z = r * r;
    vector_f32 p = horner(horner(splat_f32(-0.00276673F), z, 0.16666626F), z, 2.0F);
    return (p + r) / vector_fma(p - r, (vector_f32)((vector_u32)shifted << 23), p + r);
}

#define ROOT_HALF_BITS 0x3f3504f3U

// With x = (1 + f) 2^e and 1 + f between the square roots of 1/2 and 2.
INLINE vector_f32 vector_log_f32(vector_f32 x)
{
    vector_i32 denormal = x < 0x1p-126F;
    vector_u32 bits = (vector_u32)vector_select_f32(denormal, x * 0x1p23F, x) - ROOT_HALF_BITS;
    vector_f32 e = vector_f32_from_i32(((vector_i32)bits >> 23) - (denormal & 23));
    vector_f32 f = (vector_f32)((bits & 0x7fffff) + ROOT_HALF_BITS) - 1.0F;
    vector_f32 p = horner(splat_f32(-0.0763449296F), f, 0.12761575F);
    p = horner(p, f, -0.131601825F);
    p = horner(p, f, 0.142017588F);
    p = horner(p, f, -0.166233569F);
    p = horner(p, f, 0.200012267F);
    p = horner(p, f, -0.250008196F);
    p = horner(p, f, 0.333333313F);
    p = horner(p, f, -0.5F);
    vector_f32 y = vector_fma(e, splat_f32(LN2_HIGH), vector_fma(p, f * f, e * LN2_LOW) + f);
    y = vector_select_f32(x < __builtin_inff(), y, x);
    y = vector_select_f32(x < 0, splat_f32(NOT_A_NUMBER), y);
    return vector_select_f32(x == 0, splat_f32(-__builtin_inff()), y);
}

// 2t / (1 + t^2), where t = |x| P(x^2) / 2Q(x^2) rises to 1 at 3.93. That function is flat at t = 1, so
// errors in t vanish where 1 - erf(x) is small, and written as n / (n + d^2) it cannot pass 1.
INLINE vector_f32 vector_erf_f32(vector_f32 x)
{
    vector_f32 size = vector_ordered_min_f32(splat_f32(3.93F), vector_abs_f32(x)), z = size * size;
    vector_f32 p = horner(splat_f32(0.00291197118F), z, 0.0346454233F);
    vector_f32 q = horner(splat_f32(0.000114050796F), z, 0.00681504235F);
    p = horner(p, z, 0.325972766F);
    q = horner(q, z, 0.0509284064F);
    p = horner(p, z, 1.12837923F) * size;
    q = horner(horner(q, z, 0.30391106F), z, 1.0F);
    vector_f32 n = p * q, d = vector_fma(p, splat_f32(-0.5F), q);
    return (vector_f32)((vector_u32)(n / vector_fma(d, d, n)) | ((vector_u32)x & 0x80000000));
}

// x P(x^2) / Q(x^2) up to 9. Beyond that the ratio is held, so the product passes 1 and is clamped to it.
INLINE vector_f32 vector_tanh_f32(vector_f32 x)
{
    vector_f32 z = vector_ordered_min_f32(splat_f32(9.0F * 9.0F), x * x);
    vector_f32 p = horner(splat_f32(1.34198332e-08F), z, 2.06612713e-05F);
    vector_f32 q = horner(splat_f32(7.80473442e-07F), z, 0.000329103932F);
    p = horner(p, z, 0.00349899661F);
    q = horner(q, z, 0.0258902088F);
    p = horner(p, z, 0.133839801F);
    q = horner(q, z, 0.46717301F);
    p = horner(p, z, 1.0F);
    q = horner(q, z, 1.0F);
    return vector_clamp(x * (p / q), -1.0F, 1.0F);
}

// A scalar goes through the vector function, so that an element's result does not depend on where it falls.
#define DEFINE_BY_VECTOR(name, lane, suffix) \
    DEFINE_UNARY(name##_##lane, lane, lane, vector_##name##_##lane(splat_##lane(a))[0])

DEFINE_BY_VECTOR(exp, f32, f)
DEFINE_BY_VECTOR(log, f32, f)
DEFINE_BY_VECTOR(sigmoid, f32, f)

#endif
