// The inner kernels, which isa/ builds once for each instruction set. Strides count floats, and no size is 0
// unless a comment says so.
#ifndef INGOT_KERNELS_TUNED_KERNELS_H
#define INGOT_KERNELS_TUNED_KERNELS_H

#include "kernels/tuned/tiles.h"

// What padding points to. No kernel reads more than this many floats from one pointer of a table.
enum { ZEROS = 1024, LINE_FLOATS = LINE_BYTES / sizeof(float) };
extern const float zeros[ZEROS];

// c = min(max(sum + bias + addend, low), high), for a matrix of results with a row for each pixel.
struct results {
    float *c;
    const float *bias;   // or NULL
    const float *addend; // or NULL; may be `c`
    int64_t c_stride, addend_stride;
    float low, high;
    bool silu; // c = c x sigmoid(c) follows; only in a block or a slide
};

// A block of a matrix product. Each row of A comes in segments, each found through a pointer: that is how one
// kernel serves any row stride and convolution too. Every sum is taken in order of depth.
struct block {
    int64_t rows, columns;
    int64_t segments, depth; // of a segment; may be 0
    const float *const *a;   // [segments][rows]
    const float *b;          // panels of [segments x depth][the tile's columns], padded with zeros
    const float *next_b;     // panels like those, to fetch into L2 meanwhile
    int64_t panel_stride;
    int64_t half_stride; // unless 0, the next panels are of halves, and lie so many floats apart
    struct results results;
};

// A few rows of a product whose B is read where it lies, and only once. One of B's strides is 1.
enum { THIN_ROWS = 12, THIN_COLUMNS = 256 }; // at most

struct thin_block {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    int64_t a_stride, b_row_stride, b_column_stride;
    ingot_type halves; // if B is of those. Then no line of it is longer than THIN_COLUMNS.
    struct results results;
};

// A batch of products so small that nothing is packed. The columns of A and of B are adjacent.
enum { SMALL_ROWS = 8 }; // that it takes at a time, at most

struct small_products {
    int64_t count, rows, columns, depth;
    const float *a, *b;
    int64_t a_stride, b_stride;
    int64_t a_step, b_step, c_step, addend_step; // from product to product
    struct results results;
};

// Winograd's F(side, 3) turns a patch of (side + 2)^2 pixels into as many points, then side^2 pixels. The
// last variant is F(4,3) along one axis.
enum winograd_variant { WINOGRAD_2, WINOGRAD_4, WINOGRAD_LINE, WINOGRAD_VARIANTS };
enum { MAX_PATCH_SIDE = 6, PROBES = 4 };

struct winograd_patch {
    const float *pixels[MAX_PATCH_SIDE * MAX_PATCH_SIDE];
    int64_t channels;
    int64_t ahead; // from a pixel to the one to prefetch
    float *points; // padded to whole vectors
    int64_t point_stride;
};

// Returns the patch's energy: the sum of the squares of all its pixels' channels.
typedef float winograd_input(const struct winograd_patch *patch);

struct winograd_tile {
    const float *points; // padded to whole vectors
    int64_t point_stride, channels;
    int64_t height, width;         // the part that lies inside the image
    int64_t line_rows, pixel_rows; // of the results, from each to the next
    int64_t ahead;                 // the pixels from a result to the one to prefetch
    struct results results;
};

// Neighbouring output pixels of a sliding convolution. With a 7-wide kernel, 7 fill 16 registers.
enum { SLIDE_PIXELS = 7 };

enum slide_variant {
    SLIDE_DEPTHWISE, // a lane for each group, of one channel in and out
    SLIDE_ROTATED,   // a vector holds several groups, as wide in as out; the sums pass each lane of theirs
    SLIDE_BROADCAST  // each input channel of a group is spread over the lanes
};

enum { STAGED_CHANNELS = 32 }; // the most input channels of a group

// A row of the window, or one tap. It covers (SLIDE_PIXELS - 1) x stride + width places of the input.
struct slide_line {
    int64_t start;        // in the input, of the first place
    int64_t weight_bytes; // before its first tap's, in a turn
    unsigned inside;      // a bit for each place that is not padding
};

struct slide_run {
    int64_t pixels, groups, columns; // the columns of all groups together
    int64_t line_count;              // may be 0
    const struct slide_line *lines;
    const float *input;
    int64_t step;         // from place to place
    const float *weights; // [vectors][turns][taps][lanes], padded with zeros
    int64_t turns, taps;  // a turn for each input channel of a group
    float *staged;        // scratch for all but depthwise: [lines][places][STAGED_CHANNELS]
    struct results results;
};

// The last of each variant has width and stride 1: it takes any window, a tap to a line.
struct slide_kernel {
    enum slide_variant variant;
    int width, stride;
    void (*run)(const struct slide_run *run);
};

// Something that is done so many times, with these steps through its input and its output.
struct repeat {
    int64_t count, input, output;
};

// Windows of one size, each over a run of adjacent floats: a pixel's channels, or a line of a plane. The
// output may be the input.
struct pooling_window {
    const float *input;
    int64_t counts[3], strides[3]; // a count may be 0
    int64_t length;                // of the run
    float divisor;                 // for an average
    float *output;
    struct repeat outer, inner;
};

// Lines of channels-first images.
struct lines {
    const float *input;
    float *output;
    int64_t length, step; // from element to element of the input; only a copy takes any but 1
    struct repeat planes, lines;
};

// Some filters over a run of positions. It reads, and writes sums for, up to PLANAR_RUN positions too many.
enum { PLANAR_FILTERS = 6, PLANAR_RUN = 64 };

// A lone filter may instead go down so many lines at once, to the end of the last that it starts.
enum { PLANAR_LINES = 7 };

struct planar_columns {
    int64_t length, pitch; // of a line
    int64_t skip;        // from one of those lines to the next; unless it is 1, the pitch is a vector or more
    int64_t taps, count; // of each sheet of the filter; taps that are `count` apart read lines `skip` apart
};

struct planar_block {
    int64_t groups, filters, depth, positions;
    const float *weights; // [groups][filters][depth]
    const float *input;
    int64_t group_stride;   // in the input
    const int32_t *offsets; // in the input, of each step of the depth
    float *sums;
    int64_t sums_stride;
    const struct planar_columns *by_columns; // or NULL
};

enum { PEAK_COPY_STEP = 64 };

struct kernels {
    void (*multiply[FMA_COUNT])(const struct block *block);
    // For one row in one segment, and panels of halves. The sums are those of the tile of that width.
    void (*multiply_halves)(ingot_type type, int width, const struct block *block);
    // Into dense rows. The stride counts halves.
    void (*widen_rows)(ingot_type type, float *target, const void *source, int64_t stride, int64_t rows,
                       int64_t columns);
    void (*round_row)(float *target, const float *row, int64_t count); // to bfloat16, padded to whole pairs
    void (*multiply_thin)(const struct thin_block *block);
    void (*multiply_small)(const struct small_products *products);
    // NaN if any element is.
    float (*largest_magnitude)(const float *data, int64_t stride, int64_t rows, int64_t columns);
    // Copies times a factor for each step of the depth: a row of A, padded to whole vectors, and a panel of
    // B.
    void (*scale_row)(float *target, const float *row, const float *factors, int64_t depth);
    void (*scale_panel)(float *target, const float *panel, const float *factors, int64_t depth);
    winograd_input *winograd_inputs[WINOGRAD_VARIANTS];
    void (*winograd_outputs[WINOGRAD_VARIANTS])(const struct winograd_tile *tile);
    // Adds the sum of the squares of each pixel's channels to its energy.
    void (*add_energies)(const float *const pixels[PROBES], int64_t channels, float energies[PROBES]);
    const struct slide_kernel *slides;
    void (*silu)(float *c, int64_t stride, int64_t rows, int64_t columns);
    void (*pool_max)(const struct pooling_window *window);
    void (*pool_average)(const struct pooling_window *window);
    void (*convolve_planes)(const struct planar_block *block);
    void (*copy_lines)(const struct lines *lines);
    void (*divide_lines)(const struct lines *lines, const float *divisors, float factor); // by their product
    // With a bias for each plane, and an addend that lies as the output does. The results' `c` is not used.
    void (*finish_lines)(const struct lines *lines, const struct results *results);
    int64_t (*peak_arithmetic)(int64_t rounds, float *data); // returns the operations done
    int64_t (*peak_bfloat16)(int64_t rounds, float *data);
    void (*peak_copy)(float *target, const float *source, int64_t count); // a multiple of PEAK_COPY_STEP
};

const struct kernels *kernels_for(const struct target *target);

// The same results, from a later row and column on.
static inline struct results results_at(struct results results, int64_t row, int64_t column)
{
    results.c += row * results.c_stride + column;
    if (results.bias)
        results.bias += column;
    if (results.addend)
        results.addend += row * results.addend_stride + column;
    return results;
}

#endif
