// The table through which portable code reaches this instruction set's integer kernels, and the plainest of
// them, which the compiler vectorises.
#include "kernels/tuned/isa/requantize.h"
#include "kernels/tuned/pack.h"

static void widen(int16_t *restrict target, const uint8_t *restrict source, int64_t count, int zero)
{
    for (int64_t i = 0; i < count; i++)
        target[i] = (int16_t)(source[i] - zero);
}

#ifdef HAS_16_BIT_SUMS

typedef int16_t eight_halves __attribute__((vector_size(16)));
typedef uint16_t unsigned_halves __attribute__((vector_size(16)));
typedef uint32_t four_words __attribute__((vector_size(16)));

INLINE four_words magnitudes(four_words x)
{
    eight_halves signs = (eight_halves)x >> 15;
    return (four_words)(((eight_halves)x ^ signs) - signs);
}

INLINE four_words add_halves(four_words a, four_words b)
{
    return (four_words)((unsigned_halves)a + (unsigned_halves)b);
}

// Two inputs that are within 127 of zero, and whose sum is, do not saturate with weights up to 255. Eight
// whose magnitudes add up to 255 give a sum that fits with weights down to -128.
static bool find_short_runs(struct short_run *runs, const int16_t *inputs, int64_t count)
{
    enum { LARGE_SHARE = 8, PATIENCE = 128 }; // one large run sends all the rows of a tile the long way
    for (int64_t i = 0, large = 0; i < count; i++, inputs += SHORT_RUN) {
        four_words x[2];
        memcpy(&x[0], inputs, sizeof x[0]);
        memcpy(&x[1], inputs + SHORT_RUN / 2, sizeof x[1]);
        four_words even = SHUFFLE_AS(four_words, x[0], x[1], 0, 2, 4, 6);
        four_words odd = SHUFFLE_AS(four_words, x[0], x[1], 1, 3, 5, 7);
        four_words narrow = (even & 0xff00ff) | (odd & 0xff00ff) << 8;
        four_words sums = add_halves(even, odd), sizes = magnitudes(even) + magnitudes(odd);
        sizes += ((magnitudes(even) | magnitudes(odd) | magnitudes(sums)) & 0xff80ff80)
                 << 5; // into LARGE_RUN
        four_words both = add_halves(SHUFFLE_AS(four_words, sums, sizes, 0, 4, 1, 5),
                                     SHUFFLE_AS(four_words, sums, sizes, 2, 6, 3, 7));
        both = add_halves(both, SHUFFLE_AS(four_words, both, both, 2, 3, 0, 1));
        runs[i].wide_start = -128 * (((eight_halves)both)[0] + ((eight_halves)both)[1]);
        both = (four_words)((unsigned_halves)both * (unsigned_halves){0xff80, 0xff80, 1, 1}) &
               (four_words){~0U, 0xff00ff00};
        memcpy(runs[i].words, &narrow, sizeof narrow);
        runs[i].start = both[0];
        runs[i].size = both[1];
        large += (both[1] & LARGE_RUN) != 0;
        if (large * LARGE_SHARE > i + PATIENCE)
            return false;
    }
    return true;
}

#endif

INLINE void interleave_channels(uint8_t *restrict target, const uint8_t *restrict source, int64_t pixels,
                                int64_t channels, int64_t channel_stride)
{
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        for (int64_t channel = 0; channel < channels; channel++)
            target[pixel * channels + channel] = source[channel * channel_stride + pixel];
}

static void interleave(uint8_t *target, const uint8_t *source, int64_t pixels, int64_t channels,
                       int64_t channel_stride)
{
    enum { COLOURS = 3 };
    if (channels == COLOURS)
        interleave_channels(target, source, pixels, COLOURS, channel_stride);
    else
        interleave_channels(target, source, pixels, channels, channel_stride);
}

static int32_t sum_bytes(const uint8_t *source, int64_t count)
{
    uint32_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += source[i];
    return (int32_t)sum;
}

static void pool_max(const struct byte_pooling *pooling)
{
    struct byte_pooling job = *pooling;
    for (int64_t row = 0; row < job.rows; row++) {
        for (int64_t channel = 0; channel < job.channels; channel += VECTOR_BYTES) {
            bytes most = {0};
            for (int64_t segment = 0; segment < job.segments; segment++)
                for (int64_t x = 0; x < job.width; x++)
                    most = max_bytes(most, (bytes)load_words(job.a[row] + job.offsets[segment] +
                                                             x * job.channels + channel));
            store_bytes(job.output + row * job.output_stride + channel, most,
                        min_int(job.channels - channel, VECTOR_BYTES));
        }
    }
}

static void look_up(const uint8_t *table, uint8_t *data, int64_t stride, int64_t rows, int64_t columns)
{
    _Alignas(LINE_BYTES) uint8_t entries[UINT8_MAX + 1]; // which no store can change
    memcpy(entries, table, sizeof entries);
    if (stride == columns) { // or a narrow row's load would wait for the masked store before it
        columns *= rows;
        rows = 1;
    }
    for (int64_t column = 0; column < columns; column += VECTOR_BYTES) {
        int64_t count = min_int(columns - column, VECTOR_BYTES);
        for (int64_t row = 0; row < rows; row++) {
            uint8_t *place = data + row * stride + column;
            store_bytes(place, look_up_bytes(entries, load_bytes(place, count)), count);
        }
    }
}

#define DOT_KERNELS(name, by_four_lines, blockwise) \
    { \
        ISA_NAME(multiply_##name), ISA_NAME(multiply_pairs_##name), by_four_lines, \
            ISA_NAME(depthwise_pairs_##name), ISA_NAME(peak_##name), blockwise \
    }
#define BYTE_DOT(name, dot) [dot] = DOT_KERNELS(name, ISA_NAME(depthwise_##name), ISA_NAME(blockwise_##name)),
#ifdef HAS_16_BIT_SUMS
#define NIBBLE_TILE ISA_NAME(blockwise_widened)
#else
#define NIBBLE_TILE NULL
#endif

const struct integer_kernels ISA_NAME(integer_kernels) = {
    .dots = {[DOT_WIDENED] = DOT_KERNELS(widened, NULL, NIBBLE_TILE), EACH_BYTE_DOT(BYTE_DOT)},
    .widen = widen,
#ifdef HAS_16_BIT_SUMS
    .find_short_runs = find_short_runs,
#endif
    .interleave = interleave,
    .sum_bytes = sum_bytes,
    .find_terms = ISA_NAME(find_terms),
    .finish = ISA_NAME(finish_sums),
    .winograd_input = ISA_NAME(integer_winograd_input),
    .winograd_output = ISA_NAME(integer_winograd_output),
    .look_up = look_up,
    .pool_max = pool_max,
    .blockwise_floats = ISA_NAME(blockwise_floats),
    .quantize_runs = ISA_NAME(quantize_runs),
};
