// The GGUF block formats of quantised weights, but for those that need a codebook of vectors.
#ifndef INGOT_KERNELS_BUILTIN_GGUF_H
#define INGOT_KERNELS_BUILTIN_GGUF_H

#include "kernels/builtin/builtin.h"

struct gguf_block {
    int format; // -1 if there is none of that name
    int elements, bytes;
};

struct gguf_block gguf_block_named(const char *name); // such as "gguf:q4_0"

// Whole blocks of uint8 -> float32. Parameter: a struct gguf_block.
extern const struct builtin_kernel gguf_kernel;

#endif
