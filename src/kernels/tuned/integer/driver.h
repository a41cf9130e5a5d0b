// What the integer algorithms share. driver.c cuts a product into tasks, and each algorithm runs one.
#ifndef INGOT_KERNELS_TUNED_INTEGER_DRIVER_H
#define INGOT_KERNELS_TUNED_INTEGER_DRIVER_H

#include "kernels/tuned/integer/kernels.h"
#include "kernels/tuned/pack.h"
#include "kernels/tuned/window.h"

// Windows next to each other: whole lines of them, or a part of one line.
struct box {
    int64_t first[WINDOW_AXES], count[WINDOW_AXES];
};

struct integer_plan {
    const struct machine *machine;
    struct integer_product product; // with batches merged into rows where they can be
    const struct tile *tile;
    const struct integer_kernels *kernels;
    const struct dot_kernels *dot;
    struct window window;              // whose results are a task's rows
    int64_t groups, channels, columns; // once merged; the last two of one group

    int64_t batches, line_parts, pixel_parts, column_parts;
    struct box largest;
    size_t thread_bytes;
    int threads; // 0 if there are no results
};

// The two halves of integer_run(), for a product that runs many times. Its operands may move between runs.
void make_integer_plan(struct integer_plan *plan, const struct machine *machine,
                       const struct integer_product *product, int most_threads);
void run_integer_plan(struct integer_plan *plan);

struct integer_task {
    const struct integer_plan *plan;
    int thread;
    int64_t group, column_begin, column_end; // within the group
    struct box box;
    int64_t first_row; // of the image, as the hook counts rows
    // Of this image, and for the first two of this group.
    const uint8_t *input;
    const char *packed;
    const float *row_scale;
    const uint8_t *zeros;
    uint8_t zero; // the first of those
    const char *residual;
    char *output;
    char *memory; // what is left of the thread's
};

struct integer_method {
    size_t (*packed_bytes)(const struct packing *packing);
    void (*pack)(struct pool *pool, struct packing *packing);
    // Sets the plan's window, groups, channels and columns if they are not the shape's. Returns the most
    // rows that a task should have.
    int64_t (*prepare)(struct integer_plan *plan);
    double (*thread_bytes)(const struct integer_plan *plan); // for its largest box
    void (*run)(struct integer_task *task);
};

extern const struct integer_method integer_direct, integer_depthwise, integer_winograd, integer_max_pool,
    integer_blockwise, integer_grouped;

// Whether the algorithm can run it at all.
bool depthwise_takes(const struct conv_shape *shape);
bool grouped_takes(const struct conv_shape *shape, struct weight_format format);
bool winograd_is_exact(const struct conv_shape *shape, const struct weight_matrix *weights);

struct weight_format blockwise_choose(const struct target *target, const struct conv_shape *shape,
                                      const struct weight_matrix *weights);

// ---- For a task ----

// Aligned to 64 bytes. room_for() is what that takes of a thread's memory, at most.
static inline void *take_memory(struct integer_task *task, int64_t bytes)
{
    void *memory = task->memory;
    task->memory += round_up(bytes, LINE_BYTES);
    return memory;
}

static inline double room_for(double bytes)
{
    return bytes + LINE_BYTES;
}

// A last block of few rows would have too few sums to hide the latency of its products.
static inline int64_t block_rows(int64_t left)
{
    return left <= BLOCK_ROWS ? left : left < BLOCK_ROWS * 3 / 2 ? BLOCK_ROWS / 2 : BLOCK_ROWS;
}

// The box's first row in its image.
static inline int64_t box_row(const struct box *box, const int64_t *sizes)
{
    return (box->first[DEPTH] * sizes[HEIGHT] + box->first[HEIGHT]) * sizes[WIDTH] + box->first[WIDTH];
}

// Columns count from the group's first, and rows from the image's. `zero` is the input's as the sums see it.
void find_terms(const struct integer_task *task, int64_t column, int64_t columns, const int32_t *weight_sums,
                int32_t zero, struct column_terms *terms);
// With a hook, it is `block`. Once it is full, report_block() calls the hook or applies the table.
struct destination destination_at(const struct integer_task *task, const struct column_terms *terms,
                                  int32_t *block, int64_t row, int64_t column);
void report_block(const struct integer_task *task, int32_t *block, int64_t row, int64_t rows, int64_t column,
                  int64_t columns);

// ---- staging.c ----

// A box's windows in memory: each is some segments, and a segment is one line of it, channels last.
struct staged {
    const uint8_t **rows; // where each window starts
    int64_t *offsets;     // from there to each segment
    int64_t segments;
    uint8_t *copy; // that they lie in, or NULL if they lie in the input
    int64_t copy_bytes;
};

// A copy holds its padding, and a line of the cache to spare at its end. Without `must_copy`, windows of one
// pixel are left where they are if they can be.
struct staged stage_windows(struct integer_task *task, bool must_copy);
// To a recoded copy, which has `size` bytes for each of the first's.
void move_windows(const struct integer_task *task, struct staged *staged, const void *recoded, int size);
double staged_copy_bytes(const struct integer_plan *plan, bool must_copy);
double staging_bytes(const struct integer_plan *plan, bool must_copy); // the copy and the tables

// ---- For packing ----

// Both as signed bytes: an unsigned one less 128.
static inline int weight_at(const struct weight_matrix *weights, int64_t column, int64_t channel, int64_t tap)
{
    int64_t place = column * weights->column_stride + channel * weights->channel_stride + tap;
    return (int8_t)(((const uint8_t *)weights->data)[place] ^ (weights->is_signed ? 0 : 128));
}

static inline int weight_zero(const struct weight_matrix *weights, int64_t column)
{
    const uint8_t *zeros = weights->zeros.data;
    return (int8_t)(zeros[column * weights->zeros.column_stride] ^ (weights->is_signed ? 0 : 128));
}

// Of the panel that starts at a column.
static inline int64_t panel_width(const struct tile *tile, int64_t column, int64_t columns)
{
    return min_int(tile->columns, round_up(columns - column, tile->lanes));
}

// For the algorithms that pack weights less their zero points, which may need 9 bits.
static inline int numbers_in_word(struct weight_format format)
{
    return format.has_zeros || tile_of(format)->dot == DOT_WIDENED ? 2 : WORD_BYTES;
}

// What a tile takes off each input byte.
static inline int input_shift(const struct tile *tile)
{
    return tile->dot == DOT_SIGNED_BYTES ? 128 : 0;
}

#endif
