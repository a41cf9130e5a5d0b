// AVX-512 for a processor with AVX2: SIMDe's intrinsics for the tuned kernels, and GCC's builtins, lane by
// lane, for the prelude. avx512_builtins.h checks that the real builtins mean what they do here.
#ifndef INGOT_TESTS_EMULATED_AVX512_H
#define INGOT_TESTS_EMULATED_AVX512_H

typedef float emulated_floats __attribute__((vector_size(64)));
typedef short emulated_halves __attribute__((vector_size(32)));

// Calls keep the emulated code quick to compile.
#define EMULATED static __attribute__((noinline, unused))

#define DEFINE_MASKED(name, value, ...) \
    EMULATED emulated_floats emulated_##name(__VA_ARGS__, emulated_floats kept, unsigned short mask, \
                                             int rounding) \
    { \
        (void)rounding; \
        for (int l = 0; l < 16; l++) \
            kept[l] = mask >> l & 1 ? (value) : kept[l]; \
        return kept; \
    }

DEFINE_MASKED(fma, __builtin_fmaf(a[l], b[l], c[l]), emulated_floats a, emulated_floats b, emulated_floats c)
DEFINE_MASKED(min, a[l] < b[l] ? a[l] : b[l], emulated_floats a, emulated_floats b)
DEFINE_MASKED(max, a[l] > b[l] ? a[l] : b[l], emulated_floats a, emulated_floats b)
DEFINE_MASKED(sqrt, __builtin_sqrtf(a[l]), emulated_floats a)
DEFINE_MASKED(round,
              mode == 9    ? __builtin_floorf(a[l])
              : mode == 10 ? __builtin_ceilf(a[l])
                           : __builtin_nearbyintf(a[l]),
              emulated_floats a, int mode)
DEFINE_MASKED(widen, __builtin_ia32_vcvtph2ps((short __attribute__((vector_size(16)))){a[l]})[0],
              emulated_halves a)
DEFINE_MASKED(load, from[l], const float *from)

EMULATED emulated_halves emulated_narrow(emulated_floats a)
{
    emulated_halves halves = {0};
    for (int l = 0; l < 16; l++)
        halves[l] = __builtin_ia32_vcvtps2ph((float __attribute__((vector_size(16)))){a[l]}, 0)[0];
    return halves;
}

EMULATED void emulated_store(float *to, emulated_floats a, unsigned short mask)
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
#include <simde/x86/avx512/permutex2var.h>
#include <simde/x86/avx512/permutexvar.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/storeu.h>
// Debian 12's SIMDe lacks these two.
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#define _mm512_maskz_loadu_ps(mask, from) emulated_load(from, (emulated_floats){0}, mask, 0)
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

#endif
