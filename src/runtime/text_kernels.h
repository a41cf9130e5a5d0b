// Kernels on strings. An element is a `const char *` to UTF-8 text, and new text goes into the run's heap.
#ifndef INGOT_RUNTIME_TEXT_KERNELS_H
#define INGOT_RUNTIME_TEXT_KERNELS_H

#include "runtime/library.h"

// Element by element, on operands of one shape.
extern const struct library_kernel text_equal_kernel, text_concat_kernel;
extern const struct library_kernel number_to_text_kernel; // from float32, float64, int64 or uint64
extern const struct library_kernel text_to_number_kernel; // to float64, int64 or uint64
extern const struct library_kernel text_case_kernel;      // dims: whether to upper case
extern const struct library_kernel text_match_kernel; // parameters: an extended regular expression, on bytes

// Inputs: strings, the delimiter ("" for white space). Dims: the most splits, or a negative number for all.
// The first gives each string's number of parts, and the second its parts, padded with "".
extern const struct library_kernel text_count_parts_kernel, text_split_kernel;

// strings, their keys, stop words -> those whose key is no stop word, padded with ""; their number
extern const struct library_kernel text_filter_kernel;

// A row of the table of n-grams, which is sorted by compare_grams().
struct gram {
    int64_t length, start, column; // `start` is its place in the pool
};

// tokens [rows, count], the pool of tokens, the table [grams, 3] -> float32 counts [rows, columns].
// Dims: the least and most length, and the most skips.
extern const struct library_kernel count_grams_kernel;

// Orders two n-grams of one length. Tokens are strings or int64; the first's are `step` apart.
int compare_grams(ingot_type type, const void *first, int64_t step, const void *second, int64_t length);

// Runs a kernel in one of libc's locales, whatever the process has chosen.
bool run_in_locale(const char *name, bool (*run)(const struct library_call *call, struct error *error),
                   const struct library_call *call, struct error *error);

#endif
