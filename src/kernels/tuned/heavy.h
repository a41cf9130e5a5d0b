// The tuned float32 kernels: matrix product, convolution and pooling.
//
// Strides count floats. Any size may be 0. A kernel touches nothing outside its operands and scratch,
// allocates nothing, gives the same bits at any thread count, flushes denormals while it runs and leaves the
// floating-point state as it found it.
#ifndef INGOT_KERNELS_TUNED_HEAVY_H
#define INGOT_KERNELS_TUNED_HEAVY_H

#include "kernels/thread_pool.h"
#include "kernels/tuned/weights.h"

// Where a kernel runs. `scratch` is aligned to 64 bytes, and as large as the kernel's _scratch_bytes() asks.
struct machine {
    const struct target *target;
    struct pool *pool;
    void *scratch;
};

// Called once for each block of finished results while it is in cache; the blocks cover the result exactly.
// Rows count a product's batches and rows, or a convolution's images and pixels, in row-major order. Those of
// a channels-first result count its lines, and the columns run along them.
typedef void tile_hook(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                       int64_t column_end);

// Likewise for results that are held only a block at a time. `origin` is where row 0 and column 0 would be.
typedef void block_hook(void *argument, int thread, void *origin, int64_t row_begin, int64_t row_end,
                        int64_t column_begin, int64_t column_end);

// For an address that may lie outside any object, until an index brings it back.
static inline void *displaced(const void *address, uintptr_t bytes)
{
    return (void *)((uintptr_t)address + bytes); // NOLINT(performance-no-int-to-ptr)
}

// result = min(max(sum + bias[column] + residual, low), high), where NaN stays NaN; then the hook.
struct epilogue {
    const float *bias; // or NULL
    float low, high;   // infinities for no clamp
    tile_hook *hook;   // or NULL
    void *hook_argument;
};

// ---- Matrix product: c[batch] = a[batch] x b[batch] ----

// `data` is NULL for an absent operand. A stride of 0 repeats it.
struct matrix {
    void *data;
    int64_t row_stride, column_stride;
    int64_t batch_strides[MAX_RANK];
};

// The sizes along a product's batch axes, or a position among them. Only `rank` of them are set.
struct batches {
    int rank;
    int64_t along[MAX_RANK];
};

static inline int64_t count_batches(const struct batches *batches)
{
    int64_t count = 1;
    for (int axis = 0; axis < batches->rank; axis++)
        count *= batches->along[axis];
    return count;
}

static inline void locate_batch(const struct batches *batches, int64_t index, struct batches *position)
{
    position->rank = batches->rank;
    for (int axis = batches->rank - 1; axis >= 0; axis--) {
        position->along[axis] = index % batches->along[axis];
        index /= batches->along[axis];
    }
}

static inline void *batch_data(const struct matrix *matrix, const struct batches *position,
                               size_t element_bytes)
{
    int64_t offset = 0;
    for (int axis = 0; matrix->data && axis < position->rank; axis++)
        offset += position->along[axis] * matrix->batch_strides[axis];
    return displaced(matrix->data, (uintptr_t)offset * element_bytes);
}

struct matmul {
    int64_t m, n, k;
    struct batches batches;
    struct matrix a, b;                  // any strides; `b` is ignored when `packed` is given
    const float *packed;                 // one k x n matrix for all batches, from matmul_pack()
    int64_t unused_rows, unused_columns; // by which `packed` is larger than that
    struct matrix c;                     // column stride 1
    struct matrix residual;              // column stride 1; `data` may be NULL
    struct epilogue epilogue;
    ingot_type halves; // float16 or bfloat16 if `packed` holds those, or else if `b` does
};

size_t matmul_packed_bytes(const struct target *target, int64_t k, int64_t n);

// `packed` is aligned to 64 bytes. `pool` may be NULL.
void matmul_pack(const struct target *target, struct pool *pool, int64_t k, int64_t n,
                 const struct weight_matrix *weights, float *packed);

// Packs `columns` of a matrix that has `n`, from its column `first` on. The parts go from left to right. If
// the target allows bfloat16, `first` is a multiple of 64.
void matmul_pack_part(const struct target *target, struct pool *pool, int64_t k, int64_t n, int64_t first,
                      int64_t columns, const struct weight_matrix *weights, float *packed);

// Likewise, but the weights are halves, and stay so. They take the bytes of a matrix of (k + 1) / 2 rows. The
// target may not allow bfloat16.
void matmul_pack_halves(const struct target *target, struct pool *pool, int64_t k, int64_t n, int64_t first,
                        int64_t columns, const struct weight_matrix *weights, void *packed);

// These read sizes, strides and whether `packed` is NULL, but no data.
size_t matmul_scratch_bytes(const struct target *target, const struct matmul *matmul, int threads);
void matmul_run(const struct machine *machine, const struct matmul *matmul);

enum { NARROW_COLUMNS = 16 }; // a packed B with more always takes the usual tile

// Makes more rows of the batches that share B and follow one another in memory, as matmul_run() does.
void matmul_merge_batches(struct matmul *matmul);
// Whether, once merged, it has so few rows that B is read where it lies.
bool matmul_is_thin(const struct matmul *matmul);

// Among the numbers of a matrix's first batch. NaN if any is, or if neither stride is 1.
float matrix_magnitude(const struct target *target, const struct matrix *matrix, ingot_type halves,
                       int64_t rows, int64_t columns);

// ---- Convolution and pooling ----
//
// Images are channels-last, but for the planar kernels, whose results and residuals are dense and
// channels-first.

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

// A matrix product, as a convolution of one line of pixels with a window of 1.
static inline struct conv_shape matrix_as_conv(int64_t m, int64_t k, int64_t n)
{
    return (struct conv_shape){1,
                               1,
                               k,
                               n,
                               {.kernel = {1, 1, 1},
                                .stride = {1, 1, 1},
                                .dilation = {1, 1, 1},
                                .input = {1, 1, m},
                                .output = {1, 1, m}}};
}

// Chooses by a cost model, from nominal sizes.
struct weight_format conv_choose(const struct target *target, const struct conv_shape *nominal);

// Estimates for the choice of a layout: of that algorithm, and of CONV_PLANAR, which takes an input of any
// strides. The second is infinite where it must not be used.
double conv_cycles(const struct target *target, const struct conv_shape *nominal);
double planar_conv_cycles(const struct target *target, const struct conv_shape *nominal);

// Whether the input may have any channel stride, as the first layer's NCHW image does. Otherwise it is 1.
// Reads only channels, groups and kernel sizes.
bool conv_takes_any_layout(const struct conv_shape *shape);

// Whether its input may be multiplied by a gate. Reads only channels, groups and kernel sizes. It must also
// have no padding.
bool conv_takes_gate(const struct conv_shape *shape);

// These two read no batch, padding or size of an image. `packed` is aligned to 64 bytes. `pool` may be NULL.
size_t conv_packed_bytes(const struct conv_shape *shape, struct weight_format format);
void conv_pack(struct pool *pool, const struct conv_shape *shape, struct weight_format format,
               const struct weight_matrix *weights, void *packed);

struct conv {
    struct conv_shape shape;
    struct weight_format format;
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

struct pooling {
    enum pooling_kind kind;
    int64_t batch, channels;
    struct window window;
    struct images input; // channel stride 1; for the planar kernel, dense and channels-first
    float *output;
    int64_t output_stride;
    struct epilogue epilogue; // only the hook is used
};

// The cycles and the scratch read only sizes. The planar kernel must not be used where its cycles are
// infinite.
double pooling_cycles(const struct target *target, const struct pooling *nominal);
size_t pooling_scratch_bytes(const struct pooling *pooling, int threads);
void pooling_run(const struct machine *machine, const struct pooling *pooling);
double planar_pooling_cycles(const struct target *target, const struct pooling *nominal);
size_t planar_pooling_scratch_bytes(const struct pooling *pooling, int threads);
void planar_pooling_run(const struct machine *machine, const struct pooling *pooling);

#endif
