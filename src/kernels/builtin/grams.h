// The kernel that counts n-grams of strings or integers.
#ifndef INGOT_KERNELS_BUILTIN_GRAMS_H
#define INGOT_KERNELS_BUILTIN_GRAMS_H

#include "kernels/builtin/builtin.h"

// A row of the table of n-grams, which is sorted by compare_grams().
struct gram {
    int64_t length, start, column; // `start` is its place in the pool
};

// tokens [rows, count], the pool of tokens, the table [grams, 3] -> float32 counts [rows, columns].
// Dims: the least and most length, and the most skips.
extern const struct builtin_kernel count_grams_kernel;

// Orders two n-grams of one length. Tokens are strings or int64; the first's are `step` apart.
int compare_grams(ingot_type type, const void *first, int64_t step, const void *second, int64_t length);

#endif
