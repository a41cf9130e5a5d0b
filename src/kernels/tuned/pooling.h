// What pooling shares between the two layouts.
#ifndef INGOT_KERNELS_TUNED_POOLING_H
#define INGOT_KERNELS_TUNED_POOLING_H

#include "kernels/tuned/kernels.h"
#include "kernels/tuned/window.h"

enum { WORK_PER_READ = 4 }; // against the GEMM's multiply-add

// One axis of a window, cut to the input.
struct extent {
    int64_t count, offset;
    float divisor;
};

struct extent find_extent(const struct pooling *pooling, int axis, int64_t output);

// The end of the outputs from this one on whose windows lie inside the input. Otherwise the next output.
int64_t end_of_like_windows(const struct window *window, int axis, int64_t output, int64_t limit);

// From tap to tap, in the input.
int64_t tap_stride(const struct pooling *pooling, int axis);

// The taps of a window along an axis that can lie inside the input.
static inline double most_taps(const struct window *window, int axis)
{
    return (double)max_int(min_int(window->kernel[axis], window->input[axis]), 1);
}

static inline void reduce_windows(const struct kernels *kernels, const struct pooling *pooling,
                                  const struct pooling_window *window)
{
    (pooling->kind == POOLING_MAX ? kernels->pool_max : kernels->pool_average)(window);
}

#endif
