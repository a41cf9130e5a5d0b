// Depthwise convolution: a line of weights stays in registers, and each input is loaded once for all the
// pixels whose windows hold it.
#include "cpu/isa/inner.h"

enum { MAX_WIDTH = 7 };

INLINE void slide_vector(int width, int stride, const struct depthwise_run *run, int64_t channel,
                         int64_t count)
{
    int span = (DEPTHWISE_PIXELS - 1) * stride + width;
    vector sums[DEPTHWISE_PIXELS], weights[MAX_WIDTH];
    vector bias = load_bias(&run->results, channel, count);
    UNROLL
    for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++)
        sums[pixel] = bias;
    const float *const *inputs = run->inputs;
    for (int64_t line = 0; line < run->lines; line++, inputs += span) {
        UNROLL
        for (int tap = 0; tap < width; tap++)
            weights[tap] = vector_load(run->weights[line] + tap * run->weight_stride + channel);
        UNROLL
        for (int x = 0; x < span; x++) {
            vector input = vector_load_up_to(inputs[x] + channel, count);
            UNROLL
            for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++) {
                int tap = x - pixel * stride;
                if (tap >= 0 && tap < width)
                    sums[pixel] = vector_accumulate(sums[pixel], input, weights[tap]);
            }
        }
    }
    UNROLL
    for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++)
        if (pixel < run->pixels)
            store_result(&run->results, pixel, channel, sums[pixel], count);
}

// The copy tells the compiler that no store changes it.
INLINE void slide(int width, int stride, struct depthwise_run run)
{
    int64_t channel = 0;
    for (; channel + LANES <= run.channels; channel += LANES)
        slide_vector(width, stride, &run, channel, LANES);
    if (channel < run.channels)
        slide_vector(width, stride, &run, channel, run.channels - channel);
}

#define DEFINE_SLIDE(width, stride) \
    static void slide_##width##_##stride(const struct depthwise_run *run) \
    { \
        slide(width, stride, *run); \
    }

DEFINE_SLIDE(3, 1)
DEFINE_SLIDE(3, 2)
DEFINE_SLIDE(5, 1)
DEFINE_SLIDE(5, 2)
DEFINE_SLIDE(7, 1)
DEFINE_SLIDE(7, 2)
DEFINE_SLIDE(1, 1)

const struct depthwise_kernel ISA_NAME(depthwise_kernels)[DEPTHWISE_KERNELS] = {
    {3, 1, slide_3_1}, {3, 2, slide_3_2}, {5, 1, slide_5_1}, {5, 2, slide_5_2},
    {7, 1, slide_7_1}, {7, 2, slide_7_2}, {1, 1, slide_1_1},
};
