// exp, log and sigmoid of f64. They have no branches and no tables, so a compiler can vectorise their loops.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MATH_DOUBLES_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_MATH_DOUBLES_H

#ifdef HAS_FMA
#define fma_f64 __builtin_fma
#else
#define fma_f64(a, b, c) ((a) * (b) + (c))
#endif

DEFINE_REINTERPRET(bits_from_f64, u64, f64)

// As for f32, the first part's product with an exponent is exact.
#define LONG_LN2_HIGH 0x1.62e42fefa2p-1
#define LONG_LN2_LOW 0x1.9ef35793c7673p-41

// With x = n ln 2 + r, 2^n is applied in two halves, so that a result can be denormal or infinite.
INLINE f64 exp_f64(f64 x)
{
    const f64 shifter = 0x1.8p52 + 2046; // adding it leaves n and two exponents' biases in the low bits
    x = ordered_min_f64(710, ordered_max_f64(-750, x));
    f64 shifted = fma_f64(x, 1.4426950408889634, shifter), n = shifted - shifter;
    f64 high = fma_f64(n, -LONG_LN2_HIGH, x), r = fma_f64(n, -LONG_LN2_LOW, high);
    f64 p = fma_f64(2.5117449454530324e-08, r, 2.7630429528982447e-07);
    p = fma_f64(p, r, 2.7557217875887617e-06);
    p = fma_f64(p, r, 2.4801492579812177e-05);
    p = fma_f64(p, r, 0.00019841269915225405);
    p = fma_f64(p, r, 0.0013888888944140645);
    p = fma_f64(p, r, 0.008333333333308447);
    p = fma_f64(p, r, 0.041666666666528185);
    p = fma_f64(p, r, 0.16666666666666696);
    p = fma_f64(p, r, 0.5000000000000011);
    p = 1 + (high + fma_f64(p, r * r, n * -LONG_LN2_LOW));
    u64 both = bits_from_f64(shifted) << 52, half = bits_from_f64(shifted) >> 1 << 52;
    return p * f64_from_bits(half) * f64_from_bits(both - half);
}

// With x = (1 + f) 2^e and s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s is f - s f.
INLINE f64 log_f64(f64 x)
{
    const u64 root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
    u64 bits = bits_from_f64(x * (x < 0x1p-1022 ? 0x1p54 : 1)) + (one - root_half);
    f64 e = f64_from_bits(bits >> 52 | bits_from_f64(0x1p52)) - (0x1p52 + (x < 0x1p-1022 ? 1077 : 1023));
    f64 f = f64_from_bits((bits & 0xfffffffffffff) + root_half) - 1;
    f64 s = f / (2 + f), z = s * s, half_square = 0.5 * f * f;
    f64 p = fma_f64(0.14796089009175037, z, 0.1531403744439895);
    p = fma_f64(p, z, 0.18183564804413588);
    p = fma_f64(p, z, 0.2222219856468955);
    p = fma_f64(p, z, 0.28571428742462823);
    p = fma_f64(p, z, 0.39999999999414376);
    p = fma_f64(p, z, 0.6666666666666734);
    p = fma_f64(s, fma_f64(p, z, half_square), e * LONG_LN2_LOW);
    f64 y = fma_f64(e, LONG_LN2_HIGH, f - (half_square - p));
    y = x < __builtin_inf() ? y : x;
    y = x < 0 ? __builtin_nan("") : y;
    return x == 0 ? -__builtin_inf() : y;
}

DEFINE_UNARY(sigmoid_f64, f64, f64, 1 / (1 + exp_f64(-a)))

#endif
