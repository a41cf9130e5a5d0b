// The inner integer kernels, which isa/ builds once for each instruction set. No size is 0 unless a comment
// says so. Sums lie in blocks: aligned to 64 bytes, BLOCK_COLUMNS from row to row, and written in whole
// vectors.
#ifndef INGOT_KERNELS_TUNED_INTEGER_KERNELS_H
#define INGOT_KERNELS_TUNED_INTEGER_KERNELS_H

#include "kernels/tuned/integer.h"

// The most rows whose sums are held at once: 12 KiB, which leaves most of L1 to the operands.
enum { BLOCK_ROWS = 48, BLOCK_BYTES = sizeof(int32_t) * BLOCK_ROWS * BLOCK_COLUMNS };

enum finishing { TO_INTEGERS, TO_FLOATS, TO_BYTES, TO_BYTES_TWICE, FROM_FLOATS, FINISHINGS };

// A `struct requantization` made ready for a block's columns. Past the last column it holds anything.
struct column_terms {
    _Alignas(LINE_BYTES) int32_t start[BLOCK_COLUMNS]; // of each sum: its offset, less the zero point's share
    float scale[BLOCK_COLUMNS], bias[BLOCK_COLUMNS];
    enum finishing how;
    float low, high; // of floats, or before the first of two roundings
    float factor, residual_factor, shift;
    uint32_t zeros, least, most; // of the last rounding, as two halves and as four bytes
};

// Where a block's results go, from its first row and column. An absent residual is zeros, and an absent row
// scale is 1, each with a step of 0.
struct destination {
    const struct column_terms *terms;
    char *output;
    const char *residual;
    const float *row_scale;
    int64_t output_step, residual_step, row_scale_stride; // from row to row; the first two in bytes
};

struct column_request {
    const struct integer_product *product;
    int64_t column, columns;
    const int32_t *weight_sums; // padded to whole vectors, or NULL if the sums are floats
    int32_t zero;               // of the input, as the tile sees it
};

// Each sum is less its row's factor times its column's. The columns' are padded to whole vectors.
struct correction {
    const int32_t *rows, *columns;
};

// Without a dot product instruction, x86 can still add a run of 16 products of bytes in two 16-bit sums,
// which is much less work than widening them. That is exact if the inputs lie near a centre,
// as most do. Those that do not are taken out of their runs, and multiplied one by one.
enum { SHORT_RUN = 4 * WORD_BYTES, SHORT_ROWS = 16, SPARE_OUTLIERS = 1024, HIGHEST_UNSIGNED_CENTRE = 64 };

struct outlier {
    uint32_t place;     // of its word
    uint32_t magnitude; // in its own byte of a word
    uint32_t signs;     // 1 or -1, twice
};

// The source is some parts of one length, each with a centre. All the arrays have a vector to spare.
struct short_runs {
    const uint8_t *source, *centres;
    int64_t parts, length, centre_stride;
    int32_t weight_squares; // the most that the squares of one sum's weights add up to
    // There is one centre, of up to HIGHEST_UNSIGNED_CENTRE. The inputs then stay as they are, which lets a
    // pair of them be larger. Otherwise they are taken less their centres, and the weights as unsigned.
    bool is_unsigned;
    uint8_t *bytes;           // the inputs, with their centres in place of outliers
    int64_t notes_at;         // from there to as many bytes again
    struct outlier *outliers; // with room for one in each run, and SPARE_OUTLIERS more
};

// Rows of words times panels of words. A word holds four bytes or two 16-bit numbers.
struct integer_block {
    int64_t rows, columns;
    int64_t segments, words; // of a segment, in the panels; either may be 0
    const uint8_t *const *a; // where each row starts
    const int64_t *offsets;  // in bytes, from there to each segment
    // For multiply_short_runs(), those that the rows lie in. With none there is one row, in which each word
    // has become a word of its low nibbles and one of its high ones. A lone row may have no terms, and
    // any number of whole vectors of columns. Its sums then start at 0, and are the results.
    const struct short_runs *runs;
    const char *panels; // each [segments x words][its columns]
    int correction_count;
    struct correction corrections[2];
    struct destination to; // 16-bit numbers give their sums as they are, into a block
    uintptr_t ahead;       // what to fetch into L2 meanwhile
    int64_t ahead_step;    // bytes for each word of a strip of rows
};

// Returns how far `ahead` has come.
typedef uintptr_t integer_multiply(const struct integer_block *block);

// Rows times panels of blockwise weights. A row is floats, or each run's signed bytes and then its terms.
struct blockwise_tile {
    struct weight_format format;
    int64_t rows, columns, runs;
    const char *a, *panels;
    const float *levels;
    int64_t row_bytes, panel_bytes, header_bytes;
    float *totals;   // the results, as a block
    float *widened;  // scratch of WIDENED_BYTES
    uintptr_t ahead; // as in a block
    int64_t ahead_step;
    uintptr_t results; // where the totals will go, to fetch meanwhile
    int64_t result_step;
};

struct run_terms {
    int32_t start; // of each sum, which makes up for the weights' centre
    float scale, less_sum;
};

// Room for a slice of a panel as floats: its weights, and then its scales and zero points.
enum {
    SLICE_BYTES = 32 << 10,
    MOST_SLICE_RUNS = 32,
    WIDENED_BYTES = SLICE_BYTES + sizeof(float) * MOST_SLICE_RUNS * 2 * BLOCK_COLUMNS
};

// The zero point of unsigned weights that have no other.
static inline int blockwise_centre(int bits)
{
    return 1 << (bits - 1);
}

typedef uintptr_t blockwise_multiply(const struct blockwise_tile *tile);

// The same pixels of some lines of results, for up to BLOCK_COLUMNS channels. The input's lines under a
// window are stacked, so that a word holds the same pixel and channel of four lines, or of two as 16-bit
// numbers.
struct depthwise_run {
    int64_t rows, pixels, channel, channels; // the rows' results follow one another
    int64_t height, width, stride, dilation; // of the window; its height counts all its lines
    int64_t stacks;
    const uint8_t *const *lines;   // [rows][stacks][4]: the first place that is inside, or NULL for padding
    int64_t before, inside, after; // the places under the windows; any may be 0
    int64_t step;                  // from place to place
    uint8_t zero;
    const int32_t *weights; // [stacks][width][BLOCK_COLUMNS]
    int32_t *words, *sums;  // scratch blocks, with a row for each place and with BLOCK_ROWS
    struct destination to;
};

typedef void depthwise_kernel(const struct depthwise_run *run);

// Windows times panels of narrow groups, for up to BLOCK_COLUMNS channels.
struct grouped_block {
    int64_t rows, columns;
    int64_t segments, width, pixel_bytes; // a segment has `width` adjacent pixels
    int64_t turns;                        // the words in a group
    const uint8_t *const *a;              // as in a block, with a vector to spare
    const int64_t *offsets;
    int64_t first; // in bytes, from a pixel to the first of the channels
    const char *panels;
    struct destination to;
};

typedef void grouped_kernel(const struct grouped_block *block);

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
    grouped_kernel *grouped;          // of bytes, likewise
    int64_t (*peak)(int64_t rounds, int32_t *data); // returns the operations done
    blockwise_multiply *blockwise;                  // for DOT_WIDENED, of 4 bits and on x86 only
};

struct integer_kernels {
    struct dot_kernels dots[DOT_COUNT];
    depthwise_kernel *depthwise_pairs; // of 16-bit numbers
    grouped_kernel *grouped_pairs;
    void (*widen)(int16_t *target, const uint8_t *source, int64_t count, int zero);
    // As ir_quantize().
    void (*quantize)(uint8_t *target, const float *source, int64_t count, float scale, uint8_t zero);
    // Gives up, and returns false, if it meets more outliers a run than a share of up to 1. Both are NULL for
    // a set that has no use for them.
    bool (*make_short_runs)(const struct short_runs *runs, double outlier_share);
    integer_multiply *multiply_short_runs;
    // Copies pixels whose channels lie `channel_stride` apart, and are adjacent from pixel to pixel.
    void (*interleave)(uint8_t *target, const uint8_t *source, int64_t pixels, int64_t channels,
                       int64_t channel_stride);
    int32_t (*sum_bytes)(const uint8_t *bytes, int64_t count);
    void (*find_terms)(const struct column_request *request, struct column_terms *terms);
    void (*finish)(const struct destination *to, const int32_t *sums, int64_t row, int64_t rows,
                   int64_t column, int64_t columns);
    void (*look_up)(const uint8_t *table, uint8_t *data, int64_t stride, int64_t rows, int64_t columns);
    void (*winograd_input)(const struct integer_patch *patch);
    void (*winograd_output)(const struct integer_points *points);
    void (*pool_max)(const struct byte_pooling *pooling);
    blockwise_multiply *blockwise_floats;
    // A run's sums start at `offset` times the sum of its bytes. For weights of 4 bits, the even steps of
    // each eight come first, as the low halves of a word's bytes do.
    void (*quantize_runs)(char *target, const float *row, int64_t runs, int64_t length, int32_t offset,
                          int bits);
};

extern const struct integer_kernels EACH_BUILD(integer_kernels);

#endif
