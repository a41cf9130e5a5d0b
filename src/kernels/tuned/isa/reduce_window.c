// The maximum or the average of a window, across channels.
#include <math.h>

#include "kernels/tuned/isa/inner.h"

enum { WIDE = 8 };

// For `vectors` vectors of `count` channels each.
INLINE void reduce_vectors(bool is_max, int vectors, int64_t count, const struct pooling_window *window,
                           int64_t channel)
{
    vector totals[WIDE];
    UNROLL
    for (int v = 0; v < vectors; v++)
        totals[v] = vector_splat(is_max ? -INFINITY : 0);
    for (int64_t z = 0; z < window->counts[0]; z++) {
        for (int64_t y = 0; y < window->counts[1]; y++) {
            int64_t offset = z * window->strides[0] + y * window->strides[1] + channel;
            for (int64_t x = 0; x < window->counts[2]; x++, offset += window->strides[2]) {
                UNROLL
                for (int64_t v = 0; v < vectors; v++) {
                    vector input = vector_load_up_to(window->input + offset + v * LANES, count);
                    totals[v] = is_max ? vector_max_or_nan(input, totals[v]) : input + totals[v];
                }
            }
        }
    }
    float *output = window->output + channel;
    vector divisor = vector_splat(window->divisor);
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        vector_store_up_to(output + v * LANES, is_max ? totals[v] : totals[v] / divisor, count);
}

INLINE void reduce_window(bool is_max, const struct pooling_window *window)
{
    int64_t channel = 0;
    UNROLL
    for (int vectors = WIDE; vectors > 1; vectors /= 2)
        for (int64_t width = (int64_t)vectors * LANES; channel + width <= window->channels; channel += width)
            reduce_vectors(is_max, vectors, LANES, window, channel);
    for (; channel < window->channels; channel += LANES)
        reduce_vectors(is_max, 1, window->channels - channel, window, channel);
}

void ISA_NAME(pool_max)(const struct pooling_window *window)
{
    reduce_window(true, window);
}

void ISA_NAME(pool_average)(const struct pooling_window *window)
{
    reduce_window(false, window);
}
