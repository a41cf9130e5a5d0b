// The random choices of training. Each has a stream of its own, so that asking for one changes no other.
#ifndef INGOT_IMAGE_RANDOM_STREAM_H
#define INGOT_IMAGE_RANDOM_STREAM_H

#include <ingot/image.h>

#include "base/random.h"

enum choice { CHOICE_CROP, CHOICE_FLIP, CHOICE_ORDER };

struct random_stream {
    uint64_t origin, drawn;
};

static inline struct random_stream random_stream_for(ingot_sample sample, enum choice choice)
{
    uint64_t origin = random_bits(scramble(sample.seed), sample.epoch);
    return (struct random_stream){random_bits(random_bits(origin, sample.index), choice), 0};
}

// From 0 up to, but not including, 1.
static inline double draw_fraction(struct random_stream *stream)
{
    return (double)(random_bits(stream->origin, stream->drawn++) >> 11) * 0x1p-53;
}

static inline int64_t draw_below(struct random_stream *stream, int64_t count)
{
    return (int64_t)(draw_fraction(stream) * (double)count);
}

#endif
