// Which part of an upright image goes where in the result. It is chosen from sizes alone.
#ifndef INGOT_IMAGE_CROP_H
#define INGOT_IMAGE_CROP_H

#include <ingot/image.h>

#include "base/types.h"

// Along one axis, `length` pixels from `start` on are resized to `resized`, of which the first lands at
// `offset` in a result of `size`. What lands outside is cut off, and what is not covered is padding.
struct span {
    int start, length;
    int64_t resized, offset;
    int size;
};

struct framing {
    int image_width, image_height;
    struct span x, y;
    bool vertical_first; // the first pass is rounded and clamped, so the order shows at hard edges
    bool flipped;        // afterwards
};

// Throws if a given crop does not lie inside the image.
struct framing choose_framing(const ingot_image_options *options, ingot_sample sample, int width, int height);
ingot_placement placement_of(const struct framing *framing);

// The part of the result that is not padding: where it begins, and how long it is.
static inline int span_padding(const struct span *span)
{
    return (int)max_int(span->offset, 0);
}

static inline int span_shown(const struct span *span)
{
    return (int)(min_int(span->offset + span->resized, span->size) - span_padding(span));
}

#endif
