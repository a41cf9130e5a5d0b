// Orders numbers of any type, by way of unsigned keys.
#ifndef INGOT_KERNELS_BUILTIN_RANKING_H
#define INGOT_KERNELS_BUILTIN_RANKING_H

#include <string.h>

#include "base/types.h"

struct ranked {
    uint64_t key;
    int64_t position;
};

// Keys rise as numbers do. The two zeros share one, and so does every NaN, above infinity.
static inline uint32_t float_key(float number)
{
    const uint32_t sign = 1U << 31;
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint32_t magnitude = bits & ~sign;
    uint32_t negative = -(bits >> 31);
    return magnitude > 0x7f800000 ? UINT32_MAX : sign + ((magnitude ^ negative) - negative);
}

// Of `count` elements from `first` on.
void number_keys(const ingot_tensor *numbers, int64_t first, int64_t count, uint64_t *keys);

// By rising key, keeping the order of equals, in linear time. `spare` has room for as many items.
void sort_ranked(struct ranked *items, struct ranked *spare, int64_t count);

#endif
