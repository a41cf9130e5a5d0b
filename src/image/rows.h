// The loops over a row of pixels, which isa/ builds once for each instruction set. All give the same bits.
#ifndef INGOT_IMAGE_ROWS_H
#define INGOT_IMAGE_ROWS_H

#include "image/decoder.h"
#include "image/taps.h"

// A result. Positions and steps count its elements.
struct sink {
    void *elements;
    bool is_float;
    ingot_channels channels;
    int64_t channel_step;
    float scales[3], biases[3];
};

struct row_kernels {
    // Writes whole groups of pixels, and reads up to taps->width past the row's end.
    void (*resize_across)(pixel *target, const pixel *row, const struct taps *taps);
    // One entry of the taps, for whole groups of pixels. `rows` is padded to an even count.
    void (*resize_down)(pixel *target, const pixel *const *rows, const struct taps *taps, int entry,
                        int64_t count);
    void (*store)(const struct sink *sink, int64_t position, int64_t step, const pixel *row, int64_t count);
    void (*from_triples)(pixel *target, const uint8_t *bytes, int64_t count, bool is_bgr);
    void (*from_nv12)(pixel *target, const uint8_t *luma, const uint8_t *chroma, int64_t count);
};

const struct row_kernels *host_row_kernels(void);

#endif
