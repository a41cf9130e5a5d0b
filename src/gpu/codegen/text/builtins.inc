// What the CPU's prelude, which follows, asks of a C compiler. So an op means on a GPU what it means there.
#undef __INT32_MAX__
#undef __INT64_MAX__
#undef __UINT64_MAX__
#define __INT32_MAX__ 0x7fffffff
#define __INT64_MAX__ ((i64)0x7fffffffffffffff)
#define __UINT64_MAX__ (~(u64)0)
#define __builtin_memcpy(to, from, size) COPY_BITS(to, from)
#define __builtin_expect(condition, expected) (condition)
#define __builtin_isnan(a) ((a) != (a))
#define __builtin_nanf(payload) f32_from_bits(0x7fc00000)
#define __builtin_fmodf FOR_FLOAT(fmod)
#define __builtin_fabsf FOR_FLOAT(fabs)
#define __builtin_rintf FOR_FLOAT(rint)
#define __builtin_floorf FOR_FLOAT(floor)
#define __builtin_ceilf FOR_FLOAT(ceil)
#define __builtin_sqrtf FOR_FLOAT(sqrt)
#define __builtin_erff FOR_FLOAT(erf)
#define __builtin_tanhf FOR_FLOAT(tanh)
#define __builtin_expm1f FOR_FLOAT(expm1)
#define __builtin_log1pf FOR_FLOAT(log1p)
#define __builtin_sinf FOR_FLOAT(sin)
#define __builtin_cosf FOR_FLOAT(cos)
#define __builtin_tanf FOR_FLOAT(tan)
#define __builtin_asinf FOR_FLOAT(asin)
#define __builtin_acosf FOR_FLOAT(acos)
#define __builtin_atanf FOR_FLOAT(atan)
#define __builtin_sinhf FOR_FLOAT(sinh)
#define __builtin_coshf FOR_FLOAT(cosh)
#define __builtin_asinhf FOR_FLOAT(asinh)
#define __builtin_acoshf FOR_FLOAT(acosh)
#define __builtin_atanhf FOR_FLOAT(atanh)
#define __builtin_fmod fmod
#define __builtin_pow pow
#define __builtin_fabs fabs
#define __builtin_rint rint
#define __builtin_floor floor
#define __builtin_ceil ceil
#define __builtin_sqrt sqrt
#define __builtin_expm1 expm1
#define __builtin_log1p log1p
#define __builtin_sin sin
#define __builtin_cos cos
#define __builtin_tan tan
#define __builtin_asin asin
#define __builtin_acos acos
#define __builtin_atan atan
#define __builtin_sinh sinh
#define __builtin_cosh cosh
#define __builtin_asinh asinh
#define __builtin_acosh acosh
#define __builtin_atanh atanh
#define __builtin_exp exp
#define __builtin_log log
#define __builtin_erf erf
#define __builtin_tanh tanh
