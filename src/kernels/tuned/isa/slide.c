// Sliding convolution: a line of weights stays in registers, and each input is loaded once for all the
// pixels whose windows hold it.
#include <math.h>

#include "kernels/tuned/isa/inner.h"

enum { MAX_WIDTH = 7 };

// What a copy of the loops knows when it is compiled. A plain run has all its pixels and lanes, and no
// padding but for half a window at either end.
struct form {
    enum slide_variant variant;
    int width, stride;
    bool is_plain;
};

typedef vector run_sums[SLIDE_PIXELS], line_weights[MAX_WIDTH];

INLINE int places_of(struct form form)
{
    return (SLIDE_PIXELS - 1) * form.stride + form.width;
}

INLINE void start_sums(run_sums sums, const struct results *results, int64_t column, int64_t count)
{
    vector bias = load_bias(results, column, count);
    UNROLL
    for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++)
        sums[pixel] = bias;
}

INLINE void load_weights(struct form form, line_weights weights, const float *packed,
                         const struct slide_line *line)
{
    packed = (const float *)((const char *)packed + line->weight_bytes);
    UNROLL
    for (int64_t tap = 0; tap < form.width; tap++)
        weights[tap] = vector_load(packed + tap * LANES);
}

INLINE void add_place(struct form form, run_sums sums, const line_weights weights, int x, vector input)
{
    UNROLL
    for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++) {
        int tap = x - pixel * form.stride;
        if (tap >= 0 && tap < form.width)
            sums[pixel] = vector_accumulate(sums[pixel], input, weights[tap]);
    }
}

static __attribute__((noinline)) void store_slowly(const vector *sums, const struct slide_run *run,
                                                   int64_t column, int64_t count)
{
    for (int64_t pixel = 0; pixel < run->pixels; pixel++)
        store_result(&run->results, pixel, column, sums[pixel], count);
}

INLINE void store_sums(int64_t pixels, bool clamps, run_sums sums, const struct slide_run *run,
                       int64_t column, int64_t count)
{
    const struct results *results = &run->results;
    if (__builtin_expect(count < LANES || results->addend, 0)) {
        run_sums copy;
        UNROLL
        for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++)
            copy[pixel] = sums[pixel];
        store_slowly(copy, run, column, count);
        return;
    }
    if (clamps) {
        UNROLL
        for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++)
            sums[pixel] = vector_clamp(sums[pixel], vector_splat(results->low), vector_splat(results->high));
    }
    struct walk c = walk_from(results->c + column, results->c_stride);
    UNROLL
    for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++)
        if (pixel < pixels)
            vector_store(walk_to(&c, pixel), sums[pixel]);
}

// ---- Depthwise: the input is read where it lies ----

INLINE unsigned middle_places(struct form form)
{
    return (1U << (places_of(form) - form.width / 2)) - (1U << form.width / 2);
}

INLINE void add_line(struct form form, run_sums sums, const struct slide_line *line, struct walk *places,
                     const float *packed, int64_t count)
{
    line_weights weights;
    load_weights(form, weights, packed, line);
    unsigned inside = line->inside | (form.is_plain ? middle_places(form) : 0);
    UNROLL
    for (int x = 0; x < places_of(form); x++) {
        const float *place = walk_to(places, x);
        if (__builtin_expect(inside >> x & 1, 1))
            add_place(form, sums, weights, x, vector_load_up_to(place, count));
    }
}

INLINE void depthwise_vector(struct form form, const struct slide_run *run, bool clamps, int64_t channel,
                             int64_t count)
{
    OPAQUE(channel);
    run_sums sums;
    start_sums(sums, &run->results, channel, count);
    const float *packed = run->weights + channel * run->taps;
    uintptr_t address = (uintptr_t)run->input + (uintptr_t)channel * sizeof(float);
    struct walk places = walk_from(NULL, run->step);
    OPAQUE(packed);
    for (const struct slide_line *line = run->lines; line < run->lines + run->line_count; line++) {
        places.address = address + (uintptr_t)line->start * sizeof(float);
        add_line(form, sums, line, &places, packed, count);
    }
    store_sums(form.is_plain ? SLIDE_PIXELS : run->pixels, clamps, sums, run, channel, count);
}

INLINE void slide_depthwise(struct form any, const struct slide_run *run, bool clamps)
{
    const struct form plain = {any.variant, any.width, any.stride, true};
    int64_t channel = 0;
    if (any.width > 1 && run->pixels == SLIDE_PIXELS && run->line_count > 0 &&
        !(middle_places(plain) & ~run->lines->inside))
        for (; channel + LANES <= run->columns; channel += LANES)
            depthwise_vector(plain, run, clamps, channel, LANES);
    for (; channel < run->columns; channel += LANES)
        depthwise_vector(any, run, clamps, channel, run->columns - channel);
}

// ---- Groups: each input is read many times, so it is copied to where strides cannot evict it from L1 ----

static __attribute__((noinline)) void stage(int places, const struct slide_run *run, int64_t first,
                                            int64_t channels)
{
    float *target = run->staged;
    int64_t step = run->step;
    for (const struct slide_line *line = run->lines; line < run->lines + run->line_count; line++) {
        int64_t offset = line->start + first;
        unsigned inside = line->inside;
        for (int x = places; x > 0; x--, offset += step, inside >>= 1, target += STAGED_CHANNELS) {
            const float *source = inside & 1 ? run->input + offset : zeros;
            if (__builtin_expect(channels < STAGED_CHANNELS, 0)) {
                for (int64_t i = 0; i < channels; i += LANES)
                    vector_store(target + i, vector_load_up_to(source + i, channels - i));
                continue;
            }
            UNROLL
            for (int i = 0; i < STAGED_CHANNELS; i += LANES) {
                vector_store(target + i, vector_load(source + i));
                if (i % LINE_FLOATS == 0)
                    prefetch((uintptr_t)(source + i) + STAGED_CHANNELS * sizeof(float));
            }
        }
    }
}

INLINE void add_turn(struct form form, run_sums sums, const struct slide_run *run, const float *input,
                     const float *packed)
{
    for (const struct slide_line *line = run->lines; line < run->lines + run->line_count; line++) {
        line_weights weights;
        load_weights(form, weights, packed, line);
        UNROLL
        for (int x = 0; x < places_of(form); x++, input += STAGED_CHANNELS)
            add_place(form, sums, weights, x,
                      form.variant == SLIDE_BROADCAST ? vector_splat(*input) : vector_load(input));
    }
}

INLINE void group_vector(struct form form, const struct slide_run *run, bool clamps, const float *input,
                         const float *packed, int64_t column, int64_t count)
{
    run_sums sums;
    start_sums(sums, &run->results, column, count);
    for (int64_t turn = 0; turn < run->turns; turn++, packed += run->taps * LANES) {
        UNROLL
        for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++)
            if (form.variant == SLIDE_ROTATED && run->turns > 1)
                sums[pixel] = vector_rotate_groups(sums[pixel], (int)run->turns);
        add_turn(form, sums, run, form.variant == SLIDE_BROADCAST ? input + turn : input, packed);
    }
    store_sums(run->pixels, clamps, sums, run, column, count);
}

// Rotated groups are taken a vector of them at a time.
INLINE void slide_groups(struct form form, const struct slide_run *run, bool clamps)
{
    bool rotates = form.variant == SLIDE_ROTATED;
    int64_t inputs = rotates ? LANES : run->turns, outputs = rotates ? LANES : run->columns / run->groups;
    int64_t channels = run->groups * run->turns, most = STAGED_CHANNELS / inputs * inputs, column = 0;
    const float *packed = run->weights;
    for (int64_t first = 0; first < channels; first += most) {
        int64_t staged = min_int(most, channels - first);
        stage(places_of(form), run, first, staged);
        for (const float *input = run->staged; input < run->staged + staged; input += inputs) {
            int64_t end = min_int(column + outputs, run->columns);
            for (; column < end; column += LANES, packed += run->turns * run->taps * LANES)
                group_vector(form, run, clamps, input, packed, column, end - column);
            column = end;
        }
    }
}

INLINE void slide(struct form form, const struct slide_run *run)
{
    bool clamps = run->results.low != -INFINITY || run->results.high != INFINITY;
    if (form.variant == SLIDE_DEPTHWISE)
        slide_depthwise(form, run, clamps);
    else
        slide_groups(form, run, clamps);
    finish_rows(&run->results, run->pixels, run->columns);
}

// The portable build takes the rarer windows tap by tap.
#ifdef INGOT_ISA_PORTABLE
#define EACH_RARER_SLIDE(X)
#else
#define EACH_RARER_SLIDE(X) \
    X(SLIDE_DEPTHWISE, 5, 1) \
    X(SLIDE_DEPTHWISE, 5, 2) \
    X(SLIDE_DEPTHWISE, 7, 1) \
    X(SLIDE_DEPTHWISE, 7, 2) \
    X(SLIDE_ROTATED, 3, 1) \
    X(SLIDE_ROTATED, 3, 2) \
    X(SLIDE_BROADCAST, 3, 1) \
    X(SLIDE_BROADCAST, 3, 2)
#endif

#define EACH_SLIDE(X) \
    X(SLIDE_DEPTHWISE, 3, 1) \
    X(SLIDE_DEPTHWISE, 3, 2) \
    EACH_RARER_SLIDE(X) \
    X(SLIDE_DEPTHWISE, 1, 1) \
    X(SLIDE_ROTATED, 1, 1) \
    X(SLIDE_BROADCAST, 1, 1)

#define DEFINE_SLIDE(variant, width, stride) \
    static void run_##variant##_##width##_##stride(const struct slide_run *run) \
    { \
        slide((struct form){variant, width, stride, false}, run); \
    }

#define LIST_SLIDE(variant, width, stride) {variant, width, stride, run_##variant##_##width##_##stride},

EACH_SLIDE(DEFINE_SLIDE)

const struct slide_kernel ISA_NAME(slides)[] = {EACH_SLIDE(LIST_SLIDE)};
