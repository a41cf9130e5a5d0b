// The circular and hyperbolic functions of f32, their inverses, and pow. docs/internals/generated-code.md
// gives their accuracy. The coefficients are minimax fits of relative error.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MATH_OTHERS_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MATH_OTHERS_H

#define HALF_PI 0x1.921fb6p0F
#define HALF_PI_LOW (-0x1.777a5cp-25F)
#define HALF_PI_LOWEST (-0x1.ee59dap-50F)

// Adding it rounds to a whole number, which is left in the low bits.
#define ROUNDER 0x1.8p23F

// Flips a's sign where b's is set.
DEFINE_BINARY(times_sign, vector_f32, vector_f32, (vector_u32)a ^ ((vector_u32)b & 0x80000000))

// Gives the lanes that are `rare` libm's result.
#define DEFINE_BY_LIBM(name, call) \
    SHARED __attribute__((cold)) \
    vector_f32 name##_by_libm(vector_i32 rare, vector_f32 a, vector_f32 b, vector_f32 result) \
    { \
        (void)b; \
        for (int l = 0; l < LANES; l++) { \
            if (rare[l]) \
                result[l] = call; \
        } \
        return result; \
    }

DEFINE_BY_LIBM(sin, __builtin_sinf(a[l]))
DEFINE_BY_LIBM(cos, __builtin_cosf(a[l]))
DEFINE_BY_LIBM(pow, __builtin_powf(a[l], b[l]))

// Below this, three fused steps take whole turns off an angle without loss.
#ifdef HAS_FMA
#define GREATEST_ANGLE 0x1p20F
#else
#define GREATEST_ANGLE 0.0F
#endif

// sin(size + turned pi / 2). Whole quarter turns come off the angle, which leaves at most 0.83.
INLINE vector_f32 turned_sine(vector_f32 size, u32 turned)
{
    vector_f32 shifted = horner(size, splat_f32(0.636619772F), ROUNDER), n = shifted - ROUNDER;
    vector_f32 r = vector_fma(n, splat_f32(-HALF_PI), size);
    r = vector_fma(n, splat_f32(-HALF_PI_LOWEST), vector_fma(n, splat_f32(-HALF_PI_LOW), r));
    vector_f32 z = r * r;
    vector_f32 sine = horner(horner(splat_f32(-0.000194797904F), z, 0.00833189394F), z, -0.166666508F);
    vector_f32 cosine = horner(horner(splat_f32(2.43963696e-05F), z, -0.0013886994F), z, 0.0416666381F);
    vector_u32 quarters = (vector_u32)shifted + turned;
    vector_f32 y = vector_select_f32((quarters & 1) == 0, vector_fma(sine * z, r, r),
                                     horner(horner(cosine, z, -0.5F), z, 1));
    return times_sign(y, (vector_f32)(quarters << 30));
}

INLINE vector_f32 vector_sin_f32(vector_f32 x)
{
    vector_f32 y = times_sign(turned_sine(vector_abs_f32(x), 0), x);
    vector_i32 rare = vector_abs_f32(x) >= GREATEST_ANGLE;
    return LIKELY(!any_lane(rare)) ? y : sin_by_libm(rare, x, x, y);
}

INLINE vector_f32 vector_cos_f32(vector_f32 x)
{
    vector_f32 y = turned_sine(vector_abs_f32(x), 1);
    vector_i32 rare = vector_abs_f32(x) >= GREATEST_ANGLE;
    return LIKELY(!any_lane(rare)) ? y : cos_by_libm(rare, x, x, y);
}

DEFINE_UNARY(vector_tan_f32, vector_f32, vector_f32, vector_sin_f32(a) / vector_cos_f32(a))

// Beyond 1, it is pi / 2 - atan(1 / x).
INLINE vector_f32 vector_atan_f32(vector_f32 x)
{
    vector_f32 size = vector_abs_f32(x);
    vector_i32 beyond = size > 1.0F;
    vector_f32 t = vector_select_f32(beyond, 1.0F / size, size), z = t * t;
    vector_f32 p = horner(splat_f32(0.00292073702F), z, -0.016368119F);
    p = horner(p, z, 0.043212194F);
    p = horner(p, z, -0.0755224526F);
    p = horner(p, z, 0.106660202F);
    p = horner(p, z, -0.142110601F);
    p = horner(p, z, 0.199937731F);
    p = vector_fma(horner(p, z, -0.333331525F) * z, t, t);
    return times_sign(vector_select_f32(beyond, HALF_PI - (p - HALF_PI_LOW), p), x);
}

// asin(size) up to 1/2. Where it is `beyond` that, half of acos(size).
INLINE vector_f32 small_arc(vector_f32 size, vector_i32 beyond)
{
    vector_f32 z = vector_select_f32(beyond, horner(size, splat_f32(-0.5F), 0.5F), size * size);
    vector_f32 t = vector_select_f32(beyond, vector_sqrt_f32(z), size);
    vector_f32 p = horner(splat_f32(0.0422184207F), z, 0.0241476744F);
    p = horner(p, z, 0.0454770885F);
    p = horner(p, z, 0.0749524161F);
    return vector_fma(horner(p, z, 0.166667536F) * z, t, t);
}

INLINE vector_f32 vector_asin_f32(vector_f32 x)
{
    vector_i32 beyond = vector_abs_f32(x) > 0.5F;
    vector_f32 arc = small_arc(vector_abs_f32(x), beyond);
    return times_sign(vector_select_f32(beyond, horner(arc, splat_f32(-2), HALF_PI_LOW) + HALF_PI, arc), x);
}

INLINE vector_f32 vector_acos_f32(vector_f32 x)
{
    vector_i32 beyond = vector_abs_f32(x) > 0.5F;
    vector_f32 arc = times_sign(small_arc(vector_abs_f32(x), beyond), x);
    vector_f32 end = (vector_f32)((x < 0) & (vector_i32)splat_f32(2 * HALF_PI));
    return vector_select_f32(beyond, arc + arc + end, HALF_PI - (arc - HALF_PI_LOW));
}

// exp(x) is 4 scale (1 + excess). The quarter leaves room for all x whose sinh is finite.
struct exponential {
    vector_f32 scale, excess;
};

INLINE struct exponential exponential_of(vector_f32 x)
{
    x = vector_clamp(x, -20.0F, 89.5F);
    vector_f32 shifted = horner(x, splat_f32(1.44269504F), ROUNDER + 125), n = shifted - (ROUNDER + 125);
    vector_f32 r = vector_fma(n, splat_f32(-LN2_LOW), vector_fma(n, splat_f32(-LN2_HIGH), x));
    vector_f32 p = horner(splat_f32(0.00139461039F), r, 0.00836636592F);
    p = horner(p, r, 0.0416662879F);
    p = horner(p, r, 0.16666545F);
    p = vector_fma(horner(p, r, 0.5F), r * r, r);
    return (struct exponential){(vector_f32)((vector_u32)shifted << 23), p};
}

// For a function that is x itself near 0. That keeps denormals and the sign of zero.
DEFINE_BINARY(unless_tiny, vector_f32, vector_f32, vector_select_f32(vector_abs_f32(a) < 0x1p-25F, a, b))

INLINE vector_f32 vector_expm1_f32(vector_f32 x)
{
    struct exponential e = exponential_of(x);
    return unless_tiny(x, 4.0F * vector_fma(e.scale, e.excess, e.scale - 0.25F));
}

INLINE vector_f32 vector_sinh_f32(vector_f32 x)
{
    struct exponential e = exponential_of(vector_abs_f32(x));
    vector_f32 less = vector_fma(e.scale, e.excess, e.scale - 0.25F);
    return unless_tiny(x, times_sign(vector_fma(less / (less + 0.25F), splat_f32(0.5F), less + less), x));
}

INLINE vector_f32 vector_cosh_f32(vector_f32 x)
{
    struct exponential e = exponential_of(vector_abs_f32(x));
    vector_f32 quarter = vector_fma(e.scale, e.excess, e.scale);
    return quarter + quarter + 0.125F / quarter;
}

// The second term gives back what rounding 1 + x lost.
INLINE vector_f32 vector_log1p_f32(vector_f32 x)
{
    vector_f32 sum = 1.0F + x, lost = (x - (sum - 1.0F)) / sum;
    return unless_tiny(x, vector_log_f32(sum) + (vector_f32)((vector_i32)lost & ~vector_is_nan(lost)));
}

// log1p(usual), or log(2 x) where that is as close and a square of x could overflow.
INLINE vector_f32 inverse_hyperbolic(vector_f32 x, vector_f32 usual)
{
    vector_i32 large = x > 0x1p30F;
    vector_f32 y = vector_log1p_f32(vector_select_f32(large, x, usual));
    return vector_select_f32(large, y + (LN2_HIGH + LN2_LOW), y);
}

INLINE vector_f32 vector_asinh_f32(vector_f32 x)
{
    vector_f32 size = vector_abs_f32(x), z = size * size;
    return times_sign(inverse_hyperbolic(size, size + z / (1.0F + vector_sqrt_f32(1.0F + z))), x);
}

INLINE vector_f32 vector_acosh_f32(vector_f32 x)
{
    vector_f32 t = vector_select_f32(x < 1.0F, splat_f32(NOT_A_NUMBER), x - 1.0F);
    return inverse_hyperbolic(x, t + vector_sqrt_f32(vector_fma(t, t, t + t)));
}

INLINE vector_f32 vector_atanh_f32(vector_f32 x)
{
    vector_f32 size = vector_abs_f32(x);
    return times_sign(0.5F * vector_log1p_f32((size + size) / (1.0F - size)), x);
}

// 2^(y log2(size)) for a normal size. In doubles it comes so close that a power which is a float is exact.
INLINE vector_f32 positive_power(vector_f32 size, vector_f32 y)
{
    vector_u32 bits = (vector_u32)size - ROOT_HALF_BITS;
    vector_f64 m = AS_DOUBLES((vector_f32)((bits & 0x7fffff) + ROOT_HALF_BITS));
    vector_f64 s = (m - 1) / (m + 1), z = s * s, z2 = z * z;
    vector_f64 p = (0.2829101875957897 * z + 0.31990496645272937) * z2;
    p = (p + (0.41220927101920496 * z + 0.5770779421702845)) * z2;
    p += 0.9617966941140564 * z + 2.8853900817778495;
    vector_f64 t = (p * s + AS_DOUBLES((vector_i32)bits >> 23)) * AS_DOUBLES(y);
    vector_f32 rough = __builtin_convertvector(t, vector_f32);
    vector_f32 n = vector_clamp(rough, -200.0F, 200.0F) + ROUNDER - ROUNDER;
    vector_f64 r = t - AS_DOUBLES(n), r2 = r * r;
    p = (1.520194247467347e-05 * r + 0.00015469317779353105) * r2;
    p = (p + (0.001333392270505009 * r + 0.009618027171072598)) * r2;
    p = (p + (0.05550410352987956 * r + 0.2402265119877825)) * r2;
    p += 0.6931471807286806 * r + 0.999999999961612;
    vector_f32 fraction = __builtin_convertvector(p, vector_f32);
    vector_i32 whole = __builtin_convertvector(n, vector_i32), half = whole >> 1;
    fraction = vector_select_f32(vector_abs_f32(rough) < 200.0F, fraction, splat_f32(1));
    return fraction * (vector_f32)((half + 127) << 23) * (vector_f32)((whole - half + 127) << 23);
}

INLINE vector_f32 vector_pow_f32(vector_f32 x, vector_f32 y)
{
    vector_f32 size = vector_abs_f32(x), nearest = vector_abs_f32(y) + ROUNDER;
    vector_i32 whole = nearest - ROUNDER == vector_abs_f32(y), vanishes = (x == 0) & (y > 0);
    vector_u32 power = (vector_u32)positive_power(size, y) & ~(vector_u32)vanishes;
    power |= (vector_u32)x & (vector_u32)nearest << 31 & (vector_u32)whole;
    vector_f32 result = vector_select_f32((x < 0) & ~whole, splat_f32(NOT_A_NUMBER), (vector_f32)power);
    vector_i32 normal = (size >= 0x1p-126F) & (size < __builtin_inff());
    vector_i32 rare = ~((normal | vanishes) & (vector_abs_f32(y) < 0x1p21F));
    return LIKELY(!any_lane(rare)) ? result : pow_by_libm(rare, x, y, result);
}

DEFINE_BINARY(pow_f32, f32, f32, vector_pow_f32(splat_f32(a), splat_f32(b))[0])
EACH_FUNCTION(DEFINE_BY_VECTOR, f32, f)

#endif
