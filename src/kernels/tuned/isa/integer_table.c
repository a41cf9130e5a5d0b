// The table through which portable code reaches this instruction set's integer kernels, and the plainest of
// them, which the compiler vectorises.
#include "kernels/tuned/isa/requantize.h"

static void widen(int16_t *restrict target, const uint8_t *restrict source, int64_t count, int zero)
{
    for (int64_t i = 0; i < count; i++)
        target[i] = (int16_t)(source[i] - zero);
}

INLINE bytes quantize_group(const float *source, int64_t count, vector scale, halves zero)
{
    const vector bound = vector_splat(UINT8_MAX);
    words steps[GROUP_VECTORS] = {{0}};
    UNROLL
    for (int64_t v = 0; v < GROUP_VECTORS; v++) {
        if (v * LANES >= count)
            continue;
        vector x = vector_load_up_to(source + v * LANES, count - v * LANES) / scale;
        words is_above = x > -bound; // which NaN is not
        steps[v] =
            round_to_words(vector_min(bound, (vector)(((words)x & is_above) | ((words)-bound & ~is_above))));
    }
    return pack_bytes(steps, zero);
}

static void quantize(uint8_t *target, const float *source, int64_t count, float scale, uint8_t zero)
{
    halves wide_zero = (halves){0} + zero;
    for (; count >= VECTOR_BYTES; count -= VECTOR_BYTES, source += VECTOR_BYTES, target += VECTOR_BYTES)
        store_bytes(target, quantize_group(source, VECTOR_BYTES, vector_splat(scale), wide_zero),
                    VECTOR_BYTES);
    if (count > 0)
        store_bytes(target, quantize_group(source, count, vector_splat(scale), wide_zero), count);
}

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

#define DOT_KERNELS(name, depthwise, grouped, blockwise) \
    { \
        ISA_NAME(multiply_##name), ISA_NAME(multiply_pairs_##name), depthwise, grouped, \
            ISA_NAME(peak_##name), blockwise \
    }
#define BYTE_DOT(name, dot) \
    [dot] = \
        DOT_KERNELS(name, ISA_NAME(depthwise_##name), ISA_NAME(grouped_##name), ISA_NAME(blockwise_##name)),
#ifdef HAS_16_BIT_SUMS
#define NIBBLE_TILE ISA_NAME(blockwise_widened)
#else
#define NIBBLE_TILE NULL
#endif

const struct integer_kernels ISA_NAME(integer_kernels) = {
    .dots = {[DOT_WIDENED] = DOT_KERNELS(widened, NULL, NULL, NIBBLE_TILE), EACH_BYTE_DOT(BYTE_DOT)},
    .depthwise_pairs = ISA_NAME(depthwise_pairs),
    .grouped_pairs = ISA_NAME(grouped_pairs),
    .widen = widen,
    .quantize = quantize,
#ifdef HAS_16_BIT_SUMS
    .make_short_runs = ISA_NAME(make_short_runs),
    .multiply_short_runs = ISA_NAME(multiply_short_runs),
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
