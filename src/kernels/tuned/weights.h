// Weights of any type: as they lie in a constant, and how they are packed.
#ifndef INGOT_KERNELS_TUNED_WEIGHTS_H
#define INGOT_KERNELS_TUNED_WEIGHTS_H

#include "kernels/tuned/tiles.h"

// One for each column, or for each block of a column. A stride of 0 repeats them.
struct weight_parameters {
    const void *data;
    int64_t column_stride, block_stride;
};

// [columns][channels of a group][taps], with adjacent taps. Strides count elements.
//
//   float32     times adjacent scales, unless there are none. A convolution's are dense.
//   halves      as they are
//   bytes       less zero points of the same type
//   blockwise   integers of up to 8 bits, with a float32 scale and zero point for each block of channels. A
//               byte holds `per_byte` channels, the first in its lowest bits. The product's input is float32.
struct weight_matrix {
    const void *data;
    int64_t column_stride, channel_stride;
    bool is_signed;
    ingot_type halves; // float16 or bfloat16, if they are that
    struct weight_parameters scales, zeros;
    // Of blockwise weights:
    int64_t block; // a multiple of 16; 0 for other weights
    int bits, per_byte;
    bool allows_bytes;   // the kernel may quantise its input
    const float *levels; // or NULL: what each of the 16 integers stands for
};

enum { LEVELS = 16 };

enum algorithm {
    CONV_DIRECT,
    CONV_GATHERED,
    CONV_WINOGRAD,
    CONV_SLIDING,
    CONV_PLANAR,
    INTEGER_DIRECT,
    INTEGER_DEPTHWISE,
    INTEGER_WINOGRAD,
    INTEGER_MAX_POOL,
    INTEGER_BLOCKWISE,
    INTEGER_GROUPED
};

// How a kernel's weights are packed. It serves every batch, input size and padding. Plain data.
struct weight_format {
    enum algorithm algorithm;
    int tile; // a row of the table
    // float16 or bfloat16, if a matmul's weights are held as that, or the scales of blockwise ones.
    ingot_type halves;
    // Of floats:
    int variant;        // of Winograd's algorithm, or of a sliding or direct one
    bool gates_weights; // a gate multiplies the weights, which are fewer than the input
    // Of integers:
    int merged_groups; // narrow groups that make one product, with zeros between their weights
    bool has_zeros;    // the weights' zero points are not all 0, as signed bytes
    // Of blockwise weights:
    int bits;            // 4 or 8
    int run;             // the steps of the depth that share a scale
    bool has_float_rows; // otherwise each run of a row is quantised to bytes
    bool has_levels;
};

static inline const struct tile *tile_of(struct weight_format format)
{
    return &tile_table[format.tile];
}

const char *format_name(struct weight_format format);    // such as "winograd F(4,3)"
ingot_type format_operands(struct weight_format format); // that its products multiply

struct window;
// The part of a direct product's time. The window matters only for floats.
double format_work_saved(struct weight_format format, const struct window *window);

#endif
