// The maximum or the average of windows, for a run of adjacent floats at a time.
#include <math.h>

#include "kernels/tuned/heavy.h"
#include "kernels/tuned/isa/inner.h"

enum { WIDE = 8 };

// For `vectors` vectors of `count` floats each.
INLINE void reduce_vectors(bool is_max, int vectors, int64_t count, const struct pooling_window *window,
                           const float *input, float *output)
{
    vector totals[WIDE];
    UNROLL
    for (int v = 0; v < vectors; v++)
        totals[v] = vector_splat(is_max ? -INFINITY : 0);
    for (int64_t z = 0; z < window->counts[0]; z++) {
        for (int64_t y = 0; y < window->counts[1]; y++) {
            int64_t offset = z * window->strides[0] + y * window->strides[1];
            for (int64_t x = 0; x < window->counts[2]; x++, offset += window->strides[2]) {
                UNROLL
                for (int64_t v = 0; v < vectors; v++) {
                    vector tap = vector_load_up_to(input + offset + v * LANES, count);
                    totals[v] = is_max ? vector_max_or_nan(tap, totals[v]) : tap + totals[v];
                }
            }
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
    for (int64_t i = 0; i < window->outer.count; i++)
        for (int64_t j = 0; j < window->inner.count; j++)
            reduce_vectors(
                is_max, vectors, count, window,
                displaced(window->input, (uintptr_t)(i * window->outer.input + j * window->inner.input + at) *
                                             sizeof(float)),
                window->output + i * window->outer.output + j * window->inner.output + at);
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
