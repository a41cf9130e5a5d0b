// What the tuned kernels need to know about a processor.
#ifndef INGOT_CPU_TARGET_H
#define INGOT_CPU_TARGET_H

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

// Plain data. Packing and the choice of algorithms depend on nothing else.
struct target {
    enum isa isa;
    const char *name;            // "portable", "avx2", "avx512", "neon"
    int lanes;                   // floats in a vector
    int tile_rows, tile_columns; // the GEMM register tile
    int64_t l1_bytes, l2_bytes, last_level_bytes;
};

// The best that this processor runs. INGOT_ISA in the environment may name a lesser one.
struct target target_host(void);
struct target target_for(enum isa isa); // with this processor's caches

bool isa_runs_here(enum isa isa); // whatever INGOT_ISA says

#endif
