// Seeded random nests. Their values are small whole numbers, so that sums are exact in any order.
#ifndef INGOT_TESTS_RANDOM_NESTS_H
#define INGOT_TESTS_RANDOM_NESTS_H

#include "sketch.h"

struct sketch *random_sketch(struct arena *arena, uint64_t seed);

// INGOT_TEST_SEED moves the tests on to other nests.
uint64_t first_seed(void);

#endif
