// What convolution and pooling on channels-first images share.
#ifndef INGOT_KERNELS_TUNED_PLANAR_H
#define INGOT_KERNELS_TUNED_PLANAR_H

#include "kernels/spread.h"
#include "kernels/tuned/kernels.h"
#include "kernels/tuned/window.h"

// The results that are computed together: some lines and columns at one depth of some planes. A plane is a
// channel of an image.
struct plane_block {
    struct range planes, lines, columns;
    int64_t z;
};

static inline int64_t range_size(struct range range)
{
    return range.end - range.begin;
}

// Part `index` of so many places, in parts of `size`.
static inline struct range range_at(int64_t places, int64_t size, int64_t index)
{
    return (struct range){index * size, min_int((index + 1) * size, places)};
}

// The least size that cuts them into as many parts as `most` does.
static inline int64_t even_size(int64_t places, int64_t most)
{
    return divide_up(places, divide_up(places, max_int(most, 1)));
}

static inline int64_t block_row(const struct window *window, const struct plane_block *block, int64_t plane)
{
    return (plane * window->output[DEPTH] + block->z) * window->output[HEIGHT] + block->lines.begin;
}

static inline int64_t block_offset(const struct window *window, const struct plane_block *block)
{
    return block_row(window, block, block->planes.begin) * window->output[WIDTH] + block->columns.begin;
}

static inline void report_block(const struct epilogue *epilogue, int thread, const struct window *window,
                                const struct plane_block *block)
{
    int64_t lines = range_size(block->lines);
    bool is_whole = lines == window->output[DEPTH] * window->output[HEIGHT];
    int64_t together = is_whole ? range_size(block->planes) : 1;
    for (int64_t plane = block->planes.begin; epilogue->hook && plane < block->planes.end; plane += together)
        call_hook(epilogue, thread, block_row(window, block, plane), together * lines, block->columns.begin,
                  range_size(block->columns));
}

// The cycles that copy_lines() and its like take for a line.
static inline double line_cycles(const struct target *target, int64_t length, int64_t step)
{
    bool in_vectors = step == 1 || ((step == 2 || step == 4) && target->lanes > 4);
    return 1 + (in_vectors ? (double)(divide_up(length, target->lanes) * (1 + step)) : 1.5 * (double)length);
}

#endif
