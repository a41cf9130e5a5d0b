// Kernels on strings. An element is a `const char *` to UTF-8 text, and new text goes into the run's heap.
#ifndef INGOT_KERNELS_BUILTIN_TEXT_H
#define INGOT_KERNELS_BUILTIN_TEXT_H

#include "kernels/builtin/builtin.h"

// Element by element, on operands of one shape.
extern const struct builtin_kernel text_equal_kernel, text_concat_kernel;
extern const struct builtin_kernel number_to_text_kernel;      // from float32, float64, int64 or uint64
extern const struct builtin_kernel float_to_fixed_text_kernel; // from float32, with six decimals
extern const struct builtin_kernel text_to_number_kernel;      // to float64, int64 or uint64
extern const struct builtin_kernel text_case_kernel;           // dims: whether to upper case

// Inputs: strings, the delimiter ("" for white space). Dims: the most splits, or a negative number for all.
// The first gives each string's number of parts, and the second its parts, padded with "".
extern const struct builtin_kernel text_count_parts_kernel, text_split_kernel;

// strings, their keys, stop words -> those whose key is no stop word, padded with ""; their number
extern const struct builtin_kernel text_filter_kernel;

// A row of a table of n-grams. Its tokens are strings or int64.
struct gram {
    int64_t length, start, column; // `start` is its place in the pool
};
void sort_grams(struct gram *table, int64_t count, const ingot_tensor *pool);

// tokens [rows, count], the pool of tokens, the sorted table [grams, 3] -> float32 counts [rows, columns].
// Dims: the least and most length, and the most skips.
extern const struct builtin_kernel count_grams_kernel;

#endif
