// The weights of a Winograd convolution: panels of one matrix, whose rows are [point][input channel].
#ifndef INGOT_KERNELS_TUNED_WINOGRAD_WEIGHTS_H
#define INGOT_KERNELS_TUNED_WINOGRAD_WEIGHTS_H

#include "kernels/tuned/conv.h"

enum { TAPS = 9 };

static inline int64_t winograd_points(int variant)
{
    int64_t span = winograd_side(variant) + 2;
    return span * span;
}

int64_t winograd_packed_floats(const struct conv_shape *shape, struct weight_format format);
void winograd_pack(struct pool *pool, struct packing *packing);

// Gives back a part of the filters, as panels whose rows are [tap][input channel]. The columns start a panel.
// Each weight is right to within the rounding of its filter's largest, and one of 0 is exact.
void winograd_unpack(const struct conv *conv, struct range channels, struct range columns, float *panels);

#endif
