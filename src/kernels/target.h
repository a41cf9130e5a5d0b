// What the tuned kernels need to know about a processor.
#ifndef INGOT_KERNELS_TARGET_H
#define INGOT_KERNELS_TARGET_H

#include <stdbool.h>
#include <stdint.h>

// This architecture's come first, and a processor that runs one of them runs those before it.
//
// What an isa/ folder defines as NAME_isa is declared with EACH_BUILD(NAME) and found with BUILD_FOR().
#if defined(__x86_64__)
enum isa { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT };
#define EACH_BUILD(name) name##_portable, name##_avx2, name##_avx512
#define BUILD_FOR(name, isa) \
    ((isa) == ISA_AVX512 ? &name##_avx512 : (isa) == ISA_AVX2 ? &name##_avx2 : &name##_portable)
#elif defined(__aarch64__)
enum isa { ISA_PORTABLE, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT };
#define EACH_BUILD(name) name##_portable, name##_neon
#define BUILD_FOR(name, isa) ((isa) == ISA_NEON ? &name##_neon : &name##_portable)
#else
enum isa { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT };
#define EACH_BUILD(name) name##_portable
#define BUILD_FOR(name, isa) ((void)(isa), &name##_portable)
#endif

// What a processor may have beyond its instruction set, a bit each.
enum feature {
    FEATURE_AVX_VNNI = 1 << 0,
    FEATURE_AVX512_VNNI = 1 << 1,
    FEATURE_AVX512_BF16 = 1 << 2,
    FEATURE_DOT_PRODUCT = 1 << 3,
    FEATURE_I8MM = 1 << 4
};

// Plain data. Packing and the choice of algorithms depend on nothing else.
struct target {
    enum isa isa;
    const char *name; // "portable", "avx2", "avx512", "neon"
    unsigned features;
    int lanes;            // floats in a vector
    bool allows_bfloat16; // packed weights, and the rows that meet them, may be rounded to it
    int64_t l1_bytes, l2_bytes, last_level_bytes;
};

// The best that this processor runs. INGOT_ISA in the environment may name a lesser one.
struct target target_host(void);
struct target target_for(enum isa isa); // with no features, and this processor's caches

// An instruction set with some of its features has a name too, such as "avx512-vnni".
bool target_named(const char *name, struct target *target);
const char *target_full_name(const struct target *target); // the least that has all its features

// These two, whatever INGOT_ISA says.
bool isa_runs_here(enum isa isa);
bool target_runs_here(const struct target *target);

#endif
