// The blocked matrix product behind matmul and direct convolution, which differ in where the rows of A lie.
#ifndef INGOT_KERNELS_TUNED_PRODUCT_H
#define INGOT_KERNELS_TUNED_PRODUCT_H

#include <math.h>

#include "kernels/tuned/heavy.h"
#include "kernels/tuned/kernels.h"

enum {
    BLOCK_DEPTH = 512,
    COPY_STRIDE = BLOCK_DEPTH + LINE_FLOATS, // spreads rows over the cache's sets
};

// One product of a batch.
struct operands {
    const float *a, *b;
    struct results results;
    int64_t first_row, first_column; // as the hook counts them
};

// A part of the depth: whole segments, or a piece of one.
struct slice {
    int64_t segment, segments, offset, depth;
};

struct row_request {
    const float *a;
    int64_t row, rows;
    struct slice slice;
    const float **pointers; // to fill: [segments][rows]
    float *copies;          // [rows][COPY_STRIDE], if the product `copies_rows`
};

struct product {
    const struct tile *tile;
    int64_t batches, m, n;
    int64_t unused_depth;                  // of a packed B, after each segment
    int64_t segments, segment_depth;       // k is their product
    bool copies_rows, is_packed;           // both, for the tile of bfloat16
    bool skips_zeros;                      // a segment that points to `zeros` is not multiplied
    int64_t b_row_stride, b_column_stride; // unless it is packed
    const float *gate;                     // or NULL: a factor for each row of a packed B, in each batch
    int64_t gate_stride;
    ingot_type halves; // as a matmul's
    const struct epilogue *epilogue;
    const void *source;
    struct operands (*find_operands)(const void *source, int64_t batch);
    void (*find_rows)(const void *source, const struct row_request *request);
};

// The first slice adds the bias and the residual, later ones what is there, and the last one clamps.
static inline struct results slice_results(struct results results, bool is_first, bool is_last)
{
    if (!is_first) {
        results.bias = NULL;
        results.addend = results.c;
        results.addend_stride = results.c_stride;
    }
    if (!is_last) {
        results.low = -INFINITY;
        results.high = INFINITY;
        results.silu = false;
    }
    return results;
}

// Few columns leave a vector mostly empty. Dot products fill it, but then add up its lanes. The order of a
// sum depends on this choice, so the rows have no say in it. What suits some lanes suits more.
enum { DOT_COLUMNS = 8 };

static inline bool suits_dots(int64_t lanes, int64_t k, int64_t n)
{
    enum { FOLD_CYCLES = 4, LEAST_DEPTH = 32 };
    return n <= DOT_COLUMNS && k >= LEAST_DEPTH && 5 * n * (k / (2 * lanes) + FOLD_CYCLES) < 2 * k;
}

// B is copied unless it is packed floats and has no gate.
size_t product_scratch_bytes(bool copies_rows, bool reads_b_in_place, int threads);
void product_run(const struct machine *machine, const struct product *product);

#endif
