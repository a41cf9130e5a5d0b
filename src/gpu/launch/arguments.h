// The numbers that GPU kernels take. Their source holds a copy of this file, so it includes nothing.
//
// A kernel's memories are the stream's scratch and fault, a heavy kernel's own five or an update's three, and
// its nests' buffers. Its numbers are a gpu_grid, a gpu_heavy or a gpu_splice, then its nests': each buffer's
// offset in bytes, each dim, and each fault site's source. An epilogue's come before those of the nest that
// decodes the weights.
#ifndef INGOT_GPU_LAUNCH_ARGUMENTS_H
#define INGOT_GPU_LAUNCH_ARGUMENTS_H

// The first index that was out of range.
struct gpu_fault {
    int raised, source;
    __INT64_TYPE__ index, extent;
};

enum { QUAD = 4, EVERY_PHASE = -1 };

// How a nest's positions are shared among threads.
struct gpu_grid {
    // A map's rows each have `shares` threads. Neighbouring threads take 2^shift neighbouring rows.
    // Otherwise a unit is an outer position. It has a team of 2^shift threads in each of `shares` blocks.
    __INT64_TYPE__ units, shares;
    __INT64_TYPE__ length;      // a map's columns, or the inner positions
    __INT64_TYPE__ unit_blocks; // that hold each unit once
    int shift;
    int phase; // with several shares, a launch runs the stages that have this many reductions before them
};

// For 0 <= n < 2^31, n / value is (n + the high half of n * magic) >> shift.
struct gpu_divisor {
    unsigned value, magic, shift;
};

struct gpu_axis {
    __INT64_TYPE__ input_stride;
    struct gpu_divisor taps, output;
    int input, stride, dilation, pad_before, pad_after, unused;
};

struct gpu_batch_axis {
    __INT64_TYPE__ size, a, b, residual, c; // the last four are strides
};

enum { GPU_BATCH_AXES = 3, THIN_ROWS = 4 };

// c = a x b for each batch, or a convolution or pooling of a. A convolution's batches are its groups. Strides
// count elements.
struct gpu_heavy {
    __INT64_TYPE__ a_at, b_at, bias_at, residual_at, c_at;                        // in bytes
    __INT64_TYPE__ a_row, a_depth, b_depth, b_column, b_tap, residual_row, c_row; // an image is a's row
    struct gpu_batch_axis batch[GPU_BATCH_AXES];
    struct gpu_axis axes[3];
    struct gpu_divisor group_inputs, group_outputs;
    int m, n, k, batches;
    int first_row, batch_rows, batch_columns; // where a batch lies among the epilogue's rows and columns
    int row_tiles, column_tiles;
    int splits, split_depth; // with several, each leaves its sums in the scratch
    int has_bias, has_residual;
    int counts_padding; // an average does
    float low, high;
};

// Writes the elements from `first` up to `last` of each row of a result. Before `begin` they are the past's,
// from there up to `end` a slice's, and then zeros.
struct gpu_splice {
    __INT64_TYPE__ past_at, slice_at, result_at;    // in bytes
    __INT64_TYPE__ past_row, slice_row, result_row; // strides, in elements
    __INT64_TYPE__ rows, first, begin, end, last;
};

#endif
