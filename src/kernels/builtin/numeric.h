// The numeric built-in kernels, with what each takes and gives.
//
// A kernel trusts the types and shapes stated here, which its lowering checks. It trusts no element's value.
// "Real" means float32 or float64.
#ifndef INGOT_KERNELS_BUILTIN_NUMERIC_H
#define INGOT_KERNELS_BUILTIN_NUMERIC_H

#include "kernels/builtin/builtin.h"

// ---- Selection ----

// Numbers [..., n] -> values and int64 positions [..., k], in order. Parameter: bool largest.
// Ties go to the lower position, and NaN is the greatest number.
extern const struct builtin_kernel top_k_kernel;

// The same along the first axis: float32 [n, ...] -> [k, ...], with k from 1 to MOST_FEW, and n an int32.
extern const struct builtin_kernel few_best_kernel;
enum { MOST_FEW = 16 };

// Bool of rank 1 or more -> int64 [rank, true elements].
extern const struct builtin_kernel non_zero_kernel;

// Numbers or strings [n, width] -> int64: each distinct row's first position [n], each row's number among
// them [n], their counts [n], and how many there are []. Parameter: bool sorted.
extern const struct builtin_kernel unique_kernel;

// Float32 boxes [batch, n, 4], scores [batch, classes, n], IoU threshold [] and perhaps a score threshold []
// -> int64 selections [batch, classes, limit, 3], gathered at the front, and how many there are [].
// Parameter: bool, whether a box is a centre and a size.
extern const struct builtin_kernel suppression_kernel;

// Real images [n, c, h, w] and regions [r, 5] -> [r, c, rows, columns]. Parameter: float scale.
extern const struct builtin_kernel roi_max_kernel;

struct roi_align_parameters {
    int64_t sampling_ratio; // samples along each side of a bin; if not positive, one for each pixel
    float scale;            // from the regions' coordinates to pixels
    bool takes_maximum, half_pixel;
};
// Float32 images [n, h, w, c], regions [r, 4] as x1, y1, x2, y2, and each one's image as int64 [r]
// -> [r, rows, columns, c].
extern const struct builtin_kernel roi_align_kernel;

// ---- Scatters and scans ----

// All but COMBINE_NONE take float32, float64, int64 or uint64.
enum combination { COMBINE_NONE, COMBINE_ADD, COMBINE_MUL, COMBINE_MAX, COMBINE_MIN, COMBINE_LOG_ADD };

struct scattering {
    enum combination combination; // but not COMBINE_LOG_ADD
    int axis;                     // or BY_TUPLES
    int counts_back;              // whether a negative index counts from the end
};
enum { BY_TUPLES = -1 };
// Data, int64 indices and updates, as ScatterElements or, BY_TUPLES, ScatterND takes them. Updates apply in
// order.
extern const struct builtin_kernel scatter_kernel;

// A cache and a slice to write into it, along the axis that is the parameter. The result is what is kept of
// the cache, then the slice, then zeros. Two more inputs may give, as int64 for each item of the first axis,
// how much is kept and how much of the slice is taken; otherwise it is all of both. The cache and the result
// may have room past their lengths, and may be the same memory. Then the zeros go only as far as will be
// read.
enum update_dim { UPDATE_HELD, UPDATE_LENGTH, UPDATE_READ };
extern const struct builtin_kernel update_kernel;

struct accumulation {
    enum combination combination; // add or mul, on real or int64; or COMBINE_LOG_ADD, on float64
    int axis, exclusive, reverse;
};
extern const struct builtin_kernel cumulative_kernel;

// ---- Transforms and matrices ----

// No inputs -> the float64 tables [pairs, 2] of a transform. The dim is its length.
extern const struct builtin_kernel fourier_tables_kernel;
int64_t fourier_table_pairs(int64_t length);
enum { MOST_PAIRS_PER_POINT = 9 };

struct fourier_direction {
    bool inverse;
    bool mirrored; // the input is the first half of a real signal's spectrum
};
// Real [..., given, 1 or 2] and the tables -> [..., at most the length, 1 or 2]. The signal is cut or padded
// with zeros to the length, which is the dim.
extern const struct builtin_kernel fourier_kernel;

// Real [..., n, n] -> [...].
extern const struct builtin_kernel determinant_kernel;

// Float64, int32 or int64 [..., m, k] and [..., k, n] -> [..., m, n]. The batch axes broadcast.
extern const struct builtin_kernel typed_product_kernel;

// Float32 rows [m, k], weights [groups, k, n] and int64 groups [m, s] -> [m, s, n].
// Parameter: bool, whether the weights are [groups, n, k].
extern const struct builtin_kernel grouped_product_kernel;

// Float32 queries [b, t, q heads, dk], keys [b, t, k heads, dk], values [b, t, heads, dv], state
// [b, heads, dk, dv], decay factors [b, t, heads, 1 or dk] and perhaps delta rates [b, t, heads]
// -> [b, t, output heads, dv], the last state, and perhaps every state [b, t, heads, dk, dv].
// Key heads divide the heads, which like the query heads divide the output heads. dk and dv are not 0.
extern const struct builtin_kernel linear_attention_kernel;

// ---- Bits ----

// The same bits in another type. Parameter: ingot_type[2], from and to, since halves arrive as float32.
extern const struct builtin_kernel bit_cast_kernel;

// Groups of `digits` codes below `radix` are numbers of `width` bits.
struct code_format {
    int radix, digits, width;
};
// Between uint8 codes [..., n] and just enough uint8 or uint32 words [..., words].
extern const struct builtin_kernel pack_codes_kernel, unpack_codes_kernel;

// One of GGUF's block formats for quantised weights, but for those that need a codebook of vectors.
struct gguf_block {
    int format; // -1 if there is none of that name
    int elements, bytes;
};
struct gguf_block gguf_block_named(const char *name); // such as "gguf:q4_0"
// Whole blocks of uint8 -> float32. Parameter: a struct gguf_block.
extern const struct builtin_kernel gguf_kernel;

// ---- Random numbers ----

struct seeding {
    uint64_t seed;
    uint64_t fresh; // whether every run takes a new seed from the system
};
// No inputs -> real, uniform in [0, 1). An element depends only on the seed and its position.
extern const struct builtin_kernel uniform_kernel;

// Float64 running totals of weights [b, classes] and numbers in [0, 1) [b, n] -> int64 classes [b, n].
extern const struct builtin_kernel draw_classes_kernel;

#endif
