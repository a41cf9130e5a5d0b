// The tuned integer kernels: matrix product, convolution and max pooling of bytes, with exact int32 sums, and
// the product with blockwise weights.
//
// A matrix product is a convolution here too. The promises of heavy.h hold, but strides count elements, and
// the sums are the same on every processor. They do not flush denormals.
#ifndef INGOT_KERNELS_TUNED_INTEGER_H
#define INGOT_KERNELS_TUNED_INTEGER_H

#include "kernels/tuned/heavy.h"

// ---- Weights ----

// From nominal sizes, and from the weights unless they are NULL, which means bytes that are known only during
// the run.
struct weight_format integer_choose(const struct target *target, const struct conv_shape *nominal,
                                    const struct weight_matrix *weights);
struct weight_format integer_max_pool_format(const struct target *target);

// As conv_packed_bytes() and conv_pack(). The size is a multiple of 64 bytes.
size_t integer_packed_bytes(const struct conv_shape *shape, struct weight_format format);
void integer_pack(struct pool *pool, const struct conv_shape *shape, struct weight_format format,
                  const struct weight_matrix *weights, void *packed);

// ---- Quantising at load ----

// Whether the layer would be faster with bytes, counting the time to quantise its input.
bool integer_pays(const struct target *target, const struct conv_shape *nominal);

// The mean magnitude, less the zero point, up to which inputs are multiplied fastest; or 0 if any are as
// fast.
int integer_fast_magnitude(const struct target *target);

// From float32 to -127 to 127, times a scale for each column. The bytes are [depth][columns] if the column
// stride is 1, and otherwise [columns][depth]. False if a weight is not finite.
bool integer_quantize(const struct weight_matrix *weights, int64_t depth, int64_t columns, int8_t *bytes,
                      float *scales);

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

// The sums of a block lie this far from row to row.
enum { BLOCK_COLUMNS = 64 };

struct integer_product {
    struct conv_shape shape; // but for `batch`
    struct weight_format format;
    struct batches batches;

    struct matrix input; // uint8 or float32, with any strides. Its rows are the pixels of a line.
    int64_t plane_stride, line_stride; // of the input
    // The input's zero points, or none for 0. Padding holds them too, so only rows with no windows may
    // differ.
    struct matrix zero;
    // Or NULL. With it, a matrix product's input is float32, with a column stride of 1, and is quantised with
    // this one scale and one zero point as it is read.
    const float *input_scale;
    struct matrix packed;           // with batch strides in bytes
    const int32_t *offset;          // for each column, or NULL
    const float *bias;              // likewise
    struct matrix scale;            // float32; only its column stride counts
    struct matrix row_scale;        // float32; its column stride does not count
    struct matrix residual, output; // a row for each pixel of an image, and a column stride of 1
    struct requantization requantization;
    const uint8_t *table; // or NULL: of 256 bytes, by which each uint8 result is replaced
    block_hook *hook;     // or NULL. It takes the place of `output`, for int32 or float32 results.
    void *hook_argument;
};

// SIZE_MAX if a window is too large for any memory. It reads no data.
size_t integer_scratch_bytes(const struct target *target, const struct integer_product *product, int threads);
void integer_run(const struct machine *machine, const struct integer_product *product);

// A panel of blockwise weights has these bytes of scales and zero points, and then [words][columns]. A word
// holds neighbours along the depth, the first in its lowest bits.
int64_t blockwise_header_bytes(const struct conv_shape *shape, struct weight_format format);

#endif
