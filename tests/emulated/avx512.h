// AVX-512 for a processor with AVX2: SIMDe's intrinsics for the tuned kernels, and GCC's builtins, lane by
// lane, for the prelude. avx512_builtins.h checks that the real builtins mean what they do here.
#ifndef INGOT_TESTS_EMULATED_AVX512_H
#define INGOT_TESTS_EMULATED_AVX512_H

typedef float wide __attribute__((vector_size(64)));
typedef short wide_halves __attribute__((vector_size(32)));

// Calls keep the emulated code quick to compile.
#define EMULATED static __attribute__((noinline, unused))

#define DEFINE_MASKED(name, value, ...) \
    EMULATED wide emulated_##name(__VA_ARGS__, wide kept, unsigned short mask, int rounding) \
    { \
        (void)rounding; \
        for (int l = 0; l < 16; l++) \
            kept[l] = mask >> l & 1 ? (value) : kept[l]; \
        return kept; \
    }

DEFINE_MASKED(fma, __builtin_fmaf(a[l], b[l], c[l]), wide a, wide b, wide c)
DEFINE_MASKED(min, a[l] < b[l] ? a[l] : b[l], wide a, wide b)
DEFINE_MASKED(max, a[l] > b[l] ? a[l] : b[l], wide a, wide b)
DEFINE_MASKED(sqrt, __builtin_sqrtf(a[l]), wide a)
DEFINE_MASKED(round,
              mode == 9    ? __builtin_floorf(a[l])
              : mode == 10 ? __builtin_ceilf(a[l])
                           : __builtin_nearbyintf(a[l]),
              wide a, int mode)
DEFINE_MASKED(widen, __builtin_ia32_vcvtph2ps((short __attribute__((vector_size(16)))){a[l]})[0],
              wide_halves a)
DEFINE_MASKED(load, from[l], const float *from)

EMULATED wide_halves emulated_narrow(wide a)
{
    wide_halves halves = {0};
    for (int l = 0; l < 16; l++)
        halves[l] = __builtin_ia32_vcvtps2ph((float __attribute__((vector_size(16)))){a[l]}, 0)[0];
    return halves;
}

EMULATED void emulated_store(float *to, wide a, unsigned short mask)
{
    for (int l = 0; l < 16; l++) {
        if (mask >> l & 1)
            to[l] = a[l];
    }
}

#ifdef INGOT_ISA
#define SIMDE_X86_AVX512F_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/storeu.h>
// Debian 12's SIMDe lacks these two.
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#define _mm512_maskz_loadu_ps(mask, from) emulated_load(from, (wide){0}, mask, 0)
#define _mm512_mask_storeu_ps(to, mask, a) emulated_store(to, a, mask)
#endif

#define __AVX512F__ 1
#define __builtin_ia32_vfmaddps512_mask(a, b, c, mask, rounding) emulated_fma(a, b, c, a, mask, rounding)
#define __builtin_ia32_minps512_mask emulated_min
#define __builtin_ia32_maxps512_mask emulated_max
#define __builtin_ia32_sqrtps512_mask emulated_sqrt
#define __builtin_ia32_rndscaleps_mask emulated_round
#define __builtin_ia32_vcvtph2ps512_mask emulated_widen
#define __builtin_ia32_vcvtps2ph512_mask(a, rounding, kept, mask) emulated_narrow(a)
#define __builtin_ia32_loadups512_mask(from, kept, mask) emulated_load(from, kept, mask, 0)
#define __builtin_ia32_storeups512_mask emulated_store

#endif
