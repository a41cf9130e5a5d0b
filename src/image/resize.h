// Resizes a region as its rows are decoded, keeping only those that the next row of the result needs.
#ifndef INGOT_IMAGE_RESIZE_H
#define INGOT_IMAGE_RESIZE_H

#include "image/rows.h"

// "Across" and "down" are the directions of the image as it is stored.
struct resize {
    struct taps across, down; // the entries of `down` run from the top
    int reduction;
    bool is_sideways, prefers_down_first;
    struct sink sink;
    int64_t position, across_step, down_step; // in the sink, of the first entries and from one to the next
};

// Whether the pass down comes first. The result between the passes is rounded, so their order shows.
bool resizes_down_first(const struct resize *resize);

void resize_region(struct decoder *decoder, const struct resize *resize);

#endif
