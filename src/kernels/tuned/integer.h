// The tuned integer kernels: matrix product, convolution and max pooling of bytes, with exact int32 sums, and
// the product with blockwise weights.
//
// A matrix product is a convolution of one line of pixels with a window of 1. The promises of heavy.h hold,
// but strides count elements, and the sums are the same on every processor.
#ifndef INGOT_KERNELS_TUNED_INTEGER_H
#define INGOT_KERNELS_TUNED_INTEGER_H

#include "kernels/tuned/heavy.h"

// ---- Weights ----

// Signed or unsigned bytes, [columns][channels of a group][taps] with adjacent taps, less their zero points.
struct integer_weights {
    const void *data, *zeros;
    bool is_signed;
    int64_t column_stride, channel_stride, zero_stride;
};

enum integer_algorithm {
    INTEGER_DIRECT,
    INTEGER_DEPTHWISE,
    INTEGER_WINOGRAD,
    INTEGER_MAX_POOL,
    INTEGER_BLOCKWISE
};

// How the weights are packed. It serves every batch, input size and padding. Plain data.
struct integer_format {
    enum integer_algorithm algorithm;
    int tile;          // a row of the table of tiles
    int merged_groups; // narrow groups that make one product, with zeros between their weights
    bool has_zeros;    // the weights' zero points are not all 0, as signed bytes
    // Of blockwise weights:
    int bits;            // 4 or 8
    int run;             // the steps of the depth that share a scale
    bool has_float_rows; // otherwise each run of a row is quantised to bytes
};

// From nominal sizes, and from the weights unless they are NULL, which means known only during the run.
struct integer_format integer_choose(const struct target *target, const struct conv_shape *nominal,
                                     const struct integer_weights *weights);
struct integer_format integer_max_pool_format(const struct target *target);
const char *integer_format_name(struct integer_format format); // such as "winograd F(4,3)"
const char *integer_tile_name(struct integer_format format);
unsigned integer_format_features(struct integer_format format); // that a processor needs for it
double integer_work_saved(struct integer_format format);        // the part of a direct product's time

// These two read only channels, groups and the window's kernel. `packed` is aligned to 64 bytes, and its
// size is a multiple of that. `pool` may be NULL.
size_t integer_packed_bytes(const struct conv_shape *shape, struct integer_format format);
void integer_pack(struct pool *pool, const struct conv_shape *shape, struct integer_format format,
                  const struct integer_weights *weights, void *packed);

// ---- Blockwise weights ----

// At any alignment.
struct constant_matrix {
    const void *data;
    int64_t row_stride, column_stride;
};

// A matrix of integers of up to 8 bits, with a float32 scale and zero point for each block of a column. A
// byte holds `per_byte` steps of the depth, the first in its lowest bits. The product's input is float32.
struct blockwise_weights {
    struct constant_matrix codes, scales, zeros;
    int64_t block; // a multiple of 16
    int bits, per_byte;
    bool is_signed;
};

// `allows_bytes` lets the kernel quantise its input.
struct integer_format blockwise_choose(const struct target *target, const struct conv_shape *shape,
                                       const struct blockwise_weights *weights, bool allows_bytes);
void blockwise_pack(struct pool *pool, const struct conv_shape *shape, struct integer_format format,
                    const struct blockwise_weights *weights, void *packed);

// ---- Quantising at load ----

// Whether the layer would be faster with bytes, counting the time to quantise its input.
bool integer_pays(const struct target *target, const struct conv_shape *nominal);

// At any alignment.
struct float_weights {
    const void *data;
    int64_t columns, depth, column_stride, depth_stride;
};

// To -127 to 127 times a scale for each column. The bytes are [depth][columns] if the column stride is 1, and
// otherwise [columns][depth]. False if a weight is not finite.
bool integer_quantize(const struct float_weights *weights, int8_t *bytes, float *scales);

// ---- From sums to results ----

// A step of quantisation: round(clamp(x, low, high)) + zero, saturated to uint8. The bounds count steps.
struct rounding {
    float low, high;
    int zero;
};

// What becomes of a sum to which its column's offset has been added. Plain data.
//
//   int32     the sum
//   float32   clamp(sum x scale x row scale + bias + residual, low, high)
//   uint8     q = (sum x scale + bias) / step, rounded by `first`. If it rounds twice, then
//             (q - its zero) x factor + (residual - residual_zero) x residual_factor, rounded by `second`.
//             A residual is uint8 too, and its factor is 0 if there is none.
enum { LARGEST_FACTOR = 1 << 14 }; // of those two together
struct requantization {
    ingot_type type;
    float low, high;
    float step;
    struct rounding first, second;
    bool rounds_twice;
    float factor, residual_factor;
    int residual_zero;
};

// ---- Running ----

// `data` is NULL for an absent operand. A stride of 0 repeats it.
struct batched_matrix {
    void *data;
    int64_t row_stride, column_stride;
    int64_t batch_strides[MAX_RANK];
};

// The sums of a block lie this far from row to row.
enum { BLOCK_COLUMNS = 64 };

// As tile_hook, for a block of int32 or float32 results that have been stored nowhere else.
typedef void block_hook(void *argument, int thread, void *block, int64_t row_begin, int64_t row_end,
                        int64_t column_begin, int64_t column_end);

struct integer_product {
    struct conv_shape shape; // but for `batch`
    struct integer_format format;
    int batch_rank;
    int64_t batch[MAX_RANK];

    struct batched_matrix input; // uint8 or float32, with any strides. Its rows are the pixels of a line.
    int64_t plane_stride, line_stride; // of the input
    // The input's zero points, or none for 0. Padding holds them too, so only rows with no windows may
    // differ.
    struct batched_matrix zero;
    struct batched_matrix packed;           // with batch strides in bytes
    const int32_t *offset;                  // for each column, or NULL
    const float *bias;                      // likewise
    struct batched_matrix scale;            // float32; only its column stride counts
    struct batched_matrix row_scale;        // float32; its column stride does not count
    struct batched_matrix residual, output; // a row for each pixel of an image, and a column stride of 1
    struct requantization requantization;
    const uint8_t *table; // or NULL: of 256 bytes, by which each uint8 result is replaced
    block_hook *hook;     // or NULL. It takes the place of `output`.
    void *hook_argument;
};

// SIZE_MAX if a window is too large for any memory. It reads no data.
size_t integer_scratch_bytes(const struct target *target, const struct integer_product *product, int threads);
void integer_run(const struct machine *machine, const struct integer_product *product);

#endif
