// The inner integer kernels, which isa/ builds once for each instruction set. No size is 0 unless a comment
// says so. Sums lie in blocks: aligned to 64 bytes, BLOCK_COLUMNS from row to row, and written in whole
// vectors.
#ifndef INGOT_CPU_INTEGER_KERNELS_H
#define INGOT_CPU_INTEGER_KERNELS_H

#include "cpu/integer.h"
#include "cpu/integer/tiles.h"

// What turns the sums of a block's columns into results. Past the last column it holds anything.
struct column_terms {
    _Alignas(LINE_BYTES) int32_t start[BLOCK_COLUMNS]; // of each sum: its offset, less the zero point's share
    float scale[BLOCK_COLUMNS], bias[BLOCK_COLUMNS];
};

struct column_request {
    const struct integer_product *product;
    int64_t column, columns;
    const int32_t *weight_sums; // padded to whole vectors
    int32_t zero;               // of the input, as the tile sees it
};

// Rows of words times panels of words. A word holds four bytes or two 16-bit numbers.
struct integer_block {
    int64_t rows, columns;
    int64_t segments, words; // of a segment, in the panels; either may be 0
    const uint8_t *const *a; // where each row starts
    const int64_t *offsets;  // in bytes, from there to each segment
    const char *panels;      // each [segments x words][its columns]
    const int32_t *start;    // for each column
    int32_t *sums;
    uintptr_t ahead;    // what to fetch into L2 meanwhile
    int64_t ahead_step; // bytes for each word of a strip of rows
};

// Returns how far `ahead` has come.
typedef uintptr_t integer_multiply(const struct integer_block *block);

struct finished_block {
    int64_t rows, columns;
    const int32_t *sums;
    const struct column_terms *terms;
    const struct requantization *requantization;
    void *output; // may be `sums`
    const void *residual;
    const float *row_scale;
    int64_t output_stride, residual_stride, row_scale_stride;
};

// A run of one line's results, for up to BLOCK_COLUMNS channels. The input's lines under the window are
// interleaved, so that a word holds the same pixel and channel of four lines, or of two as 16-bit numbers.
struct depthwise_run {
    int64_t pixels, channels;
    int64_t width, stride, dilation; // of the window
    int64_t stacks;                  // of lines that share words
    const uint8_t *const *lines;     // [stacks][4]: the first place that is inside, or NULL for padding
    int64_t before, inside, after;   // the places under the windows; any may be 0
    int64_t step;                    // from place to place
    uint8_t zero;
    const int32_t *weights; // [stacks][width][BLOCK_COLUMNS]
    const int32_t *start;
    int32_t *words; // scratch: [places][BLOCK_COLUMNS]
    int32_t *sums;
};

typedef void depthwise_kernel(const struct depthwise_run *run);

// Winograd's F(4,3) turns a patch of 6 x 6 pixels into 36 points, and their sums into 4 x 4 results.
enum { PATCH_SIDE = 6, TILE_SIDE = 4, POINTS = PATCH_SIDE * PATCH_SIDE, CENTRE = 128 };

struct integer_patch {
    const uint8_t *corner;
    int64_t channels, line_stride; // channels are read and written up to a multiple of 32
    int16_t *points;               // of the input less CENTRE
    int64_t point_stride;
};

struct integer_points {
    const int32_t *points;
    int64_t point_stride, columns;
    const int32_t *start;
    int32_t *sums; // of the first pixel
    int64_t line_stride;
};

struct byte_pooling {
    int64_t rows, channels;
    int64_t segments, width;
    const uint8_t *const *a; // as in a block, with `width` adjacent pixels in a segment and a vector to spare
    const int64_t *offsets;
    uint8_t *output;
    int64_t output_stride;
};

struct dot_kernels {
    integer_multiply *multiply;       // of bytes, or for DOT_WIDENED of what widen() makes of them
    integer_multiply *multiply_pairs; // of 16-bit numbers
    depthwise_kernel *depthwise;      // by four lines; NULL for DOT_WIDENED
    depthwise_kernel *depthwise_pairs;
    int64_t (*peak)(int64_t rounds, int32_t *data); // returns the operations done
};

struct integer_kernels {
    struct dot_kernels dots[DOT_COUNT];
    void (*widen)(uint16_t *target, const uint8_t *source, int64_t count);
    // Copies pixels whose channels lie `channel_stride` apart, and are adjacent from pixel to pixel.
    void (*interleave)(uint8_t *target, const uint8_t *source, int64_t pixels, int64_t channels,
                       int64_t channel_stride);
    int32_t (*sum_bytes)(const uint8_t *bytes, int64_t count);
    void (*find_terms)(const struct column_request *request, struct column_terms *terms);
    // Subtracts each row's sum times each column's zero point.
    void (*subtract_zeros)(int32_t *sums, int64_t rows, int64_t columns, const int32_t *row_sums,
                           const int32_t *column_zeros);
    void (*finish)(const struct finished_block *block);
    void (*winograd_input)(const struct integer_patch *patch);
    void (*winograd_output)(const struct integer_points *points);
    void (*pool_max)(const struct byte_pooling *pooling);
};

extern const struct integer_kernels EACH_BUILD(integer_kernels);

#endif
