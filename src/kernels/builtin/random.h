// Where random operators that have no seed get theirs.
#ifndef INGOT_KERNELS_BUILTIN_RANDOM_H
#define INGOT_KERNELS_BUILTIN_RANDOM_H

#include <stdint.h>

// From now on it is from a sequence that this starts, and not from the system.
void seed_random_operators(uint64_t seed);

#endif
