// What the tuned kernels need to know about a processor.
#ifndef INGOT_CPU_TARGET_H
#define INGOT_CPU_TARGET_H

#include <stdint.h>

enum isa { ISA_PORTABLE, ISA_AVX2 };

// Plain data. Packing and the choice of algorithms depend on nothing else.
struct target {
    enum isa isa;
    const char *name;            // "portable", "avx2"
    int lanes;                   // floats in a vector
    int tile_rows, tile_columns; // the GEMM register tile
    int64_t l1_bytes, l2_bytes, last_level_bytes;
};

// The best that this processor runs. INGOT_ISA=portable in the environment holds it back.
struct target target_host(void);
struct target target_for(enum isa isa); // with this processor's caches

#endif
