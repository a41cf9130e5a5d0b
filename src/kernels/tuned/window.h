// Where the windows of a convolution or a pooling lie in its input.
#ifndef INGOT_KERNELS_TUNED_WINDOW_H
#define INGOT_KERNELS_TUNED_WINDOW_H

#include "kernels/tuned/heavy.h"

enum { DEPTH, HEIGHT, WIDTH };

static inline int64_t volume(const int64_t sizes[WINDOW_AXES])
{
    return sizes[DEPTH] * sizes[HEIGHT] * sizes[WIDTH];
}

static inline int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// Whether it is 3 x 3, with no stride and no dilation.
static inline bool suits_winograd(const struct window *window)
{
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        if (window->kernel[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1)
            return false;
    return window->kernel[DEPTH] == 1;
}

// Along an axis, taps that are `period` apart meet the same pixels as results that are `skip` apart.
struct phases {
    int64_t period, skip;
};

static inline struct phases phases_of(const struct window *window, int axis)
{
    int64_t common = greatest_common_divisor(window->stride[axis], window->dilation[axis]);
    return (struct phases){window->stride[axis] / common, window->dilation[axis] / common};
}

// A place in a row-major walk over images of some sizes.
struct cursor {
    int64_t image, at[WINDOW_AXES];
};

static inline struct cursor cursor_at(const int64_t sizes[WINDOW_AXES], int64_t index)
{
    struct cursor cursor;
    for (int axis = WIDTH; axis >= DEPTH; axis--) {
        cursor.at[axis] = index % sizes[axis];
        index /= sizes[axis];
    }
    cursor.image = index;
    return cursor;
}

// Steps along the width, not past its end, and from the end to the next line.
static inline void cursor_advance(struct cursor *cursor, const int64_t sizes[WINDOW_AXES], int64_t steps)
{
    cursor->at[WIDTH] += steps;
    if (cursor->at[WIDTH] < sizes[WIDTH])
        return;
    cursor->at[WIDTH] = 0;
    if (++cursor->at[HEIGHT] < sizes[HEIGHT])
        return;
    cursor->at[HEIGHT] = 0;
    if (++cursor->at[DEPTH] < sizes[DEPTH])
        return;
    cursor->at[DEPTH] = 0;
    cursor->image++;
}

// The input coordinate under one tap of an output's window. It may lie outside the input.
static inline int64_t input_at(const struct window *window, int axis, int64_t output, int64_t tap)
{
    return output * window->stride[axis] + tap * window->dilation[axis] - window->pad_before[axis];
}

static inline bool is_inside(const struct window *window, int axis, int64_t input)
{
    return (uint64_t)input < (uint64_t)window->input[axis];
}

// The offset of the input line under a tap of a pixel's window; false if that line is padding.
static inline bool find_line(const struct window *window, const struct images *images,
                             const struct cursor *pixel, int64_t tap_z, int64_t tap_y, int64_t *offset)
{
    int64_t z = input_at(window, DEPTH, pixel->at[DEPTH], tap_z);
    int64_t y = input_at(window, HEIGHT, pixel->at[HEIGHT], tap_y);
    if (!is_inside(window, DEPTH, z) || !is_inside(window, HEIGHT, y))
        return false;
    if (images->ring_lines)
        y = (y - images->ring_origin) % images->ring_lines;
    *offset = pixel->image * images->batch_stride + z * images->strides[DEPTH] + y * images->strides[HEIGHT];
    return true;
}

struct range {
    int64_t begin, end;
};

// The taps of an output's window whose coordinates are from `low` to below `high`.
static inline struct range taps_between(const struct window *window, int axis, int64_t output, int64_t low,
                                        int64_t high)
{
    int64_t first = input_at(window, axis, output, 0), step = window->dilation[axis];
    struct range taps = {0, window->kernel[axis]};
    if (first + (taps.end - 1) * step >= high)
        taps.end = divide_up(max_int(high - first, 0), step);
    if (first < low)
        taps.begin = min_int(divide_up(low - first, step), taps.end);
    return taps;
}

static inline struct range taps_inside(const struct window *window, int axis, int64_t output)
{
    return taps_between(window, axis, output, 0, window->input[axis]);
}

#endif
