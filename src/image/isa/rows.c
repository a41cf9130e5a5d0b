// The row kernels of one instruction set. Conversions are plain loops, which compilers vectorise once
// inlining has made their steps constant.
#include "image/isa/resample.h"
#include "kernels/tuned/isa/inner.h"

INLINE void across_row(pixel *target, const pixel *row, struct taps taps, int64_t width)
{
    for (int64_t x = 0; x < taps.count; x += PIXEL_GROUP)
        across_group(target + x, row, taps.firsts + x, taps.weights + x * width, width, taps.shift);
}

static void resize_across(pixel *target, const pixel *row, const struct taps *taps)
{
    if (taps->width == TAP_GROUP)
        across_row(target, row, *taps, TAP_GROUP);
    else
        across_row(target, row, *taps, taps->width);
}

static void resize_down(pixel *target, const pixel *const *rows, const struct taps *taps, int entry,
                        int64_t count)
{
    const int16_t *weights = taps->weights + (int64_t)entry * taps->width;
    int length = taps->lengths[entry], shift = taps->shift;
    for (int64_t x = 0; x < count; x += PIXEL_GROUP)
        down_group(target + x, rows, x, weights, length, shift);
}

// ITU-R BT.601, rounded as Pillow does it.
INLINE int32_t luma_of(pixel colour)
{
    return (int32_t)(((colour & 255) * 19595 + (colour >> 8 & 255) * 38470 + (colour >> 16 & 255) * 7471 +
                      0x8000) >>
                     16);
}

// Stores `channels` channels of each pixel, from `first` on. They are neighbours in the result.
INLINE void store_channels(struct sink sink, bool is_float, int first, int channels, int64_t position,
                           int64_t step, const pixel *restrict row, int64_t count)
{
    float *restrict floats = sink.elements;
    uint8_t *restrict bytes = sink.elements;
    bool is_grey = channels == 1 && sink.channels == INGOT_CHANNELS_GREY;
    for (int64_t x = 0; x < count; x++) {
        UNROLL
        for (int i = 0; i < channels; i++) {
            int channel = first + i,
                shift = 8 * (sink.channels == INGOT_CHANNELS_BGR ? 2 - channel : channel);
            int32_t level = is_grey ? luma_of(row[x]) : (int32_t)(row[x] >> shift & 255);
            if (is_float)
                floats[position + x * step + i] = (float)level * sink.scales[channel] + sink.biases[channel];
            else
                bytes[position + x * step + i] = (uint8_t)level;
        }
    }
}

INLINE void store_typed(const struct sink *sink, bool is_float, int64_t position, int64_t step,
                        const pixel *row, int64_t count)
{
    int channels = sink->channels == INGOT_CHANNELS_GREY ? 1 : 3;
    if (channels == 3 && step == 3 && sink->channel_step == 1) {
        store_channels(*sink, is_float, 0, 3, position, 3, row, count);
        return;
    }
    for (int channel = 0; channel < channels; channel++, position += sink->channel_step) {
        if (step == 1)
            store_channels(*sink, is_float, channel, 1, position, 1, row, count);
        else
            store_channels(*sink, is_float, channel, 1, position, step, row, count);
    }
}

static void store(const struct sink *sink, int64_t position, int64_t step, const pixel *row, int64_t count)
{
    if (sink->is_float)
        store_typed(sink, true, position, step, row, count);
    else
        store_typed(sink, false, position, step, row, count);
}

// Loads four bytes for each pixel but the last.
static void from_triples(pixel *restrict target, const uint8_t *restrict bytes, int64_t count, bool is_bgr)
{
    for (int64_t x = 0; x < count - 1; x++)
        memcpy(target + x, bytes + 3 * x, sizeof(pixel));
    const uint8_t *last = bytes + 3 * (count - 1);
    target[count - 1] = make_pixel(last[0], last[1], last[2]);
    for (int64_t x = 0; is_bgr && x < count; x++)
        target[x] = make_pixel(target[x] >> 16 & 255, target[x] >> 8 & 255, target[x] & 255);
}

INLINE unsigned to_level(int32_t fixed_point)
{
    int32_t level = (fixed_point + (1 << 15)) >> 16;
    return (unsigned)(level < 0 ? 0 : level > 255 ? 255 : level);
}

// BT.601's limited range, with 16 bits after the point.
INLINE pixel from_yuv(int32_t y, int32_t u, int32_t v)
{
    y = (y < 16 ? 0 : y - 16) * 76309;
    u -= 128;
    v -= 128;
    return make_pixel(to_level(y + 104597 * v), to_level(y - 25675 * u - 53279 * v),
                      to_level(y + 132201 * u));
}

static void from_nv12(pixel *restrict target, const uint8_t *restrict luma, const uint8_t *restrict chroma,
                      int64_t count)
{
    for (int64_t pair = 0; pair < count / 2; pair++) {
        target[2 * pair] = from_yuv(luma[2 * pair], chroma[2 * pair], chroma[2 * pair + 1]);
        target[2 * pair + 1] = from_yuv(luma[2 * pair + 1], chroma[2 * pair], chroma[2 * pair + 1]);
    }
    if (count % 2)
        target[count - 1] = from_yuv(luma[count - 1], chroma[count - 1], chroma[count]);
}

const struct row_kernels ISA_NAME(row_kernels) = {resize_across, resize_down, store, from_triples, from_nv12};
