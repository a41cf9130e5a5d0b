// The tuned float32 kernels: matrix product, convolution and pooling.
//
// Strides count floats. Any size may be 0. A kernel touches nothing outside its operands and scratch,
// allocates nothing, gives the same bits at any thread count, flushes denormals while it runs and leaves the
// floating-point state as it found it.
#ifndef INGOT_KERNELS_TUNED_HEAVY_H
#define INGOT_KERNELS_TUNED_HEAVY_H

#include "base/types.h"
#include "kernels/target.h"
#include "kernels/thread_pool.h"

// Where a kernel runs. `scratch` is aligned to 64 bytes, and as large as the kernel's _scratch_bytes() asks.
struct machine {
    const struct target *target;
    struct pool *pool;
    void *scratch;
};

// Called once for each block of finished results while it is in cache; the blocks cover the result exactly.
// Rows count a product's batches and rows, or a convolution's images and pixels, in row-major order.
typedef void tile_hook(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                       int64_t column_end);

// result = min(max(sum + bias[column] + residual, low), high), where NaN stays NaN; then the hook.
struct epilogue {
    const float *bias; // or NULL
    float low, high;   // infinities for no clamp
    tile_hook *hook;   // or NULL
    void *hook_argument;
};

// ---- Matrix product: c[batch] = a[batch] x b[batch] ----

// A stride of 0 repeats an operand.
struct matrix {
    float *data;
    int64_t row_stride, column_stride;
    int64_t batch_strides[MAX_RANK];
};

struct matmul {
    int64_t m, n, k;
    int batch_rank;
    int64_t batch[MAX_RANK];
    struct matrix a, b;     // any strides; `b` is ignored when `packed` is given
    const float *packed;    // one k x n matrix for all batches, from matmul_pack()
    struct matrix c;        // column stride 1
    struct matrix residual; // column stride 1; `data` may be NULL
    struct epilogue epilogue;
};

bool matmul_is_bfloat16(const struct target *target, int64_t n); // once it is packed
size_t matmul_packed_bytes(const struct target *target, int64_t k, int64_t n);

// `weights` need not be aligned. Each column is multiplied by its `scale`, unless that is NULL.
// `packed` is aligned to 64 bytes. `pool` may be NULL.
void matmul_pack(const struct target *target, struct pool *pool, int64_t k, int64_t n, const void *weights,
                 int64_t row_stride, int64_t column_stride, const float *scale, float *packed);

// Packs `columns` of a matrix that has `n`, from its column `first` on. The parts go from left to right. If
// the target allows bfloat16, `first` is a multiple of 64.
void matmul_pack_part(const struct target *target, struct pool *pool, int64_t k, int64_t n, int64_t first,
                      int64_t columns, const void *weights, int64_t row_stride, int64_t column_stride,
                      const float *scale, float *packed);

// These read sizes, strides and whether `packed` is NULL, but no data.
size_t matmul_scratch_bytes(const struct target *target, const struct matmul *matmul, int threads);
void matmul_run(const struct machine *machine, const struct matmul *matmul);

// ---- Convolution and pooling, on channels-last images ----

// Depth, height and width. Fewer axes are the last ones, after sizes of 1.
enum { WINDOW_AXES = 3 };

struct window {
    int64_t kernel[WINDOW_AXES], stride[WINDOW_AXES], dilation[WINDOW_AXES];
    int64_t pad_before[WINDOW_AXES], pad_after[WINDOW_AXES];
    int64_t input[WINDOW_AXES], output[WINDOW_AXES]; // a window may reach past the padding
};

struct images {
    const float *data;
    int64_t batch_stride, strides[WINDOW_AXES], channel_stride;
    int64_t ring_lines, ring_origin; // unless 0: line y lies where line (y - ring_origin) % ring_lines would
};

struct conv_shape {
    int64_t batch, groups, input_channels, output_channels; // channels of all groups together
    struct window window;
};

// How the weights are packed. It serves every batch, input size and padding. Plain data.
struct conv_format {
    int algorithm;
    int variant;
    bool gates_weights; // a gate multiplies the weights, which are fewer than the input
};

// Chooses by a cost model, from nominal sizes.
struct conv_format conv_choose(const struct target *target, const struct conv_shape *nominal);
const char *conv_format_name(struct conv_format format); // such as "winograd F(4,3)"
bool conv_is_bfloat16(struct conv_format format);
double conv_flops_saved(struct conv_format format); // the part of the multiply-adds that it avoids

// Whether the input may have any channel stride, as the first layer's NCHW image does. Otherwise it is 1.
// Reads only channels, groups and kernel sizes.
bool conv_takes_any_layout(const struct conv_shape *shape);

// Whether its input may be multiplied by a gate. Reads only channels, groups and kernel sizes. It must also
// have no padding.
bool conv_takes_gate(const struct conv_shape *shape);

// These two read only channels, groups, and the window's kernel, stride and dilation.
// `weights` is dense [output channels, input channels / groups, kernel...] and need not be aligned.
// Each output channel is multiplied by its `scale`, unless that is NULL.
size_t conv_packed_bytes(const struct target *target, const struct conv_shape *shape,
                         struct conv_format format);
void conv_pack(const struct target *target, struct pool *pool, const struct conv_shape *shape,
               struct conv_format format, const void *weights, const float *scale, float *packed);

struct conv {
    struct conv_shape shape;
    struct conv_format format;
    const float *packed;
    struct images input;
    const float *gate;     // or NULL: a factor for each input channel of each image; see conv_takes_gate()
    int64_t gate_stride;   // from image to image
    float *output;         // one row of channels for each pixel of each image
    const float *residual; // likewise, or NULL
    int64_t output_stride, residual_stride; // from row to row
    struct epilogue epilogue;
    bool silu; // result = result x sigmoid(result), after the clamp and before the hook
};

size_t conv_scratch_bytes(const struct target *target, const struct conv *conv, int threads); // reads no data
void conv_run(const struct machine *machine, const struct conv *conv);

enum pooling_kind {
    POOLING_MAX,           // NaN if any element is; -infinity for a window that holds none
    POOLING_AVERAGE,       // divides by the elements inside the input
    POOLING_AVERAGE_PADDED // divides by the elements inside the input and its padding
};

// Needs no scratch.
struct pooling {
    enum pooling_kind kind;
    int64_t batch, channels;
    struct window window;
    struct images input; // channel stride 1
    float *output;
    int64_t output_stride;
    struct epilogue epilogue; // only the hook is used
};

void pooling_run(const struct machine *machine, const struct pooling *pooling);

#endif
