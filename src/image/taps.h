// The coefficients that resize one axis.
#ifndef INGOT_IMAGE_TAPS_H
#define INGOT_IMAGE_TAPS_H

#include "base/arena.h"
#include "image/crop.h"

// How an axis of the upright image lies in the pixels that a decoder gives.
struct axis_view {
    int extent;    // of the image
    int reduction; // a decoded pixel covers this many
    bool mirrored;
};

enum { TAP_GROUP = 4, PIXEL_GROUP = 8 };

// Entry i makes the pixel clamp((sum of weight[j] * decoded[start + firsts[i] + j] + half) >> shift).
// The arrays are padded with zeros to a multiple of PIXEL_GROUP entries.
struct taps {
    int count;         // an entry for each pixel that the span shows
    int start, length; // the decoded pixels that they read
    int width;         // weights an entry, padded with zeros to a multiple of TAP_GROUP
    int shift;
    int *firsts, *lengths;
    int16_t *weights;
};

// The entries run along the result, or against it if `backwards`.
struct taps make_taps(struct arena *arena, const struct span *span, struct axis_view view,
                      ingot_interpolation interpolation, bool backwards);

#endif
