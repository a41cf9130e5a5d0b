// Depthwise convolution: a line of weights stays in registers, and each input is loaded once for all the
// pixels whose windows hold it.
#include <math.h>

#include "cpu/isa/inner.h"

enum { MAX_WIDTH = 7 };

// What a copy of the loops knows when it is compiled. A plain run has all its pixels, and no padding but for
// half a window at either end.
struct form {
    int width, stride;
    bool is_plain;
};

typedef vector run_sums[DEPTHWISE_PIXELS];

INLINE int places_of(struct form form)
{
    return (DEPTHWISE_PIXELS - 1) * form.stride + form.width;
}

INLINE unsigned middle_places(struct form form)
{
    return (1U << (places_of(form) - form.width / 2)) - (1U << form.width / 2);
}

INLINE void add_line(struct form form, run_sums sums, const struct depthwise_line *line, uintptr_t address,
                     uintptr_t step, const float *packed, int64_t count)
{
    vector weights[MAX_WIDTH];
    UNROLL
    for (int64_t tap = 0; tap < form.width; tap++)
        weights[tap] = vector_load(packed + (line->tap + tap) * TILE_COLUMNS);
    unsigned inside = line->inside | (form.is_plain ? middle_places(form) : 0);
    address += (uintptr_t)line->start * sizeof(float);
    UNROLL
    for (int x = 0; x < places_of(form); x++, address += step) {
        __asm__("" : "+r"(address)); // or the compiler keeps an offset for each place, on the stack
        if (__builtin_expect(!(inside & 1U << x), 0))
            continue;
        vector input = vector_load_up_to((const float *)address, count); // NOLINT(performance-no-int-to-ptr)
        UNROLL
        for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++) {
            int tap = x - pixel * form.stride;
            if (tap >= 0 && tap < form.width)
                sums[pixel] = vector_accumulate(sums[pixel], input, weights[tap]);
        }
    }
}

INLINE void store_sums(int64_t pixels, bool clamps, run_sums sums, struct results results, int64_t channel,
                       int64_t count)
{
    if (__builtin_expect(results.addend != NULL, 0)) {
        UNROLL
        for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++)
            if (pixel < pixels)
                sums[pixel] +=
                    vector_load_up_to(results.addend + pixel * results.addend_stride + channel, count);
    }
    if (clamps) {
        UNROLL
        for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++)
            sums[pixel] = vector_clamp(sums[pixel], vector_splat(results.low), vector_splat(results.high));
    }
    UNROLL
    for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++)
        if (pixel < pixels)
            vector_store_up_to(results.c + pixel * results.c_stride + channel, sums[pixel], count);
}

// Addresses are integers, since those of the padding may lie outside any object.
INLINE void slide_vector(struct form form, const struct depthwise_run *run, bool clamps, int64_t channel,
                         int64_t count)
{
    run_sums sums;
    vector bias = load_bias(&run->results, channel, count);
    UNROLL
    for (int pixel = 0; pixel < DEPTHWISE_PIXELS; pixel++)
        sums[pixel] = bias;
    int64_t place = (int64_t)((uint64_t)channel % TILE_COLUMNS);
    const float *packed = run->weights + (channel - place) * run->taps + place;
    uintptr_t address = (uintptr_t)run->input + (uintptr_t)channel * sizeof(float);
    for (const struct depthwise_line *line = run->lines; line < run->lines + run->line_count; line++)
        add_line(form, sums, line, address, (uintptr_t)run->step * sizeof(float), packed, count);
    store_sums(form.is_plain ? DEPTHWISE_PIXELS : run->pixels, clamps, sums, run->results, channel, count);
}

// The copy tells the compiler that no store changes it.
INLINE void slide(int width, int stride, struct depthwise_run run)
{
    const struct form plain = {width, stride, true}, any = {width, stride, false};
    bool clamps = run.results.low != -INFINITY || run.results.high != INFINITY;
    int64_t channel = 0;
    if (width > 1 && run.pixels == DEPTHWISE_PIXELS && run.line_count > 0 &&
        !(middle_places(plain) & ~run.lines->inside))
        for (; channel + LANES <= run.channels; channel += LANES)
            slide_vector(plain, &run, clamps, channel, LANES);
    for (; channel + LANES <= run.channels; channel += LANES)
        slide_vector(any, &run, clamps, channel, LANES);
    if (channel < run.channels)
        slide_vector(any, &run, clamps, channel, run.channels - channel);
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
