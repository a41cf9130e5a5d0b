// The maximum or the average of windows, for a run of adjacent floats at a time.
#include <math.h>

#include "kernels/tuned/isa/inner.h"

enum { WIDE = 4 };

// For `vectors` vectors of `count` floats each.
INLINE void reduce_vectors(bool is_max, int vectors, int64_t count, const struct pooling_window *window,
                           int64_t taps, const float *input, float *output)
{
    vector totals[WIDE];
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        totals[v] = taps ? vector_load_up_to(input + v * LANES, count) : vector_splat(is_max ? -INFINITY : 0);
    // One loop for all three axes, since most windows are a few taps along one.
    int64_t x = window->counts[2], y = window->counts[1], offset = 0;
    for (int64_t left = taps - 1; left > 0; left--) {
        offset += window->strides[2];
        if (__builtin_expect(--x == 0, 0)) {
            x = window->counts[2];
            offset += window->strides[1] - x * window->strides[2];
            if (--y == 0) {
                y = window->counts[1];
                offset += window->strides[0] - y * window->strides[1];
            }
        }
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            vector tap = vector_load_up_to(input + offset + v * LANES, count);
            totals[v] = is_max ? vector_max_or_nan(tap, totals[v]) : tap + totals[v];
        }
    }
    if (!is_max && window->divisor != 1) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            totals[v] /= vector_splat(window->divisor);
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        vector_store_up_to(output + v * LANES, totals[v], count);
}

// All the repeats, for the floats from `at` on.
INLINE void reduce_strip(bool is_max, int vectors, int64_t count, const struct pooling_window *window,
                         int64_t at)
{
    const int64_t taps = window->counts[0] * window->counts[1] * window->counts[2];
    const struct repeat inner = window->inner;
    for (int64_t i = 0; i < window->outer.count; i++) {
        const float *input = window->input + i * window->outer.input + (taps ? at : 0);
        float *output = window->output + i * window->outer.output + at;
        for (int64_t j = 0; j < inner.count; j++)
            reduce_vectors(is_max, vectors, count, window, taps, input + (taps ? j * inner.input : 0),
                           output + j * inner.output);
    }
}

INLINE void reduce_window(bool is_max, const struct pooling_window *given)
{
    const struct pooling_window window = *given; // which no store can change
    int64_t at = 0;
    UNROLL
    for (int vectors = WIDE; vectors > 1; vectors /= 2)
        for (int64_t width = (int64_t)vectors * LANES; at + width <= window.length; at += width)
            reduce_strip(is_max, vectors, LANES, &window, at);
    for (; at < window.length; at += LANES)
        reduce_strip(is_max, 1, window.length - at, &window, at);
}

void ISA_NAME(pool_max)(const struct pooling_window *window)
{
    reduce_window(true, window);
}

void ISA_NAME(pool_average)(const struct pooling_window *window)
{
    reduce_window(false, window);
}
