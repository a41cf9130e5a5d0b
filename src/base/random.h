// SplitMix64: each random number is a hash of an origin and its position, so any can be had without the rest.
#ifndef INGOT_BASE_RANDOM_H
#define INGOT_BASE_RANDOM_H

#include <stdint.h>

static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t random_bits(uint64_t origin, uint64_t position)
{
    return scramble(origin + (position + 1) * 0x9e3779b97f4a7c15);
}

#endif
