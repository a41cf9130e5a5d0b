// The oracle for random nests: one element at a time, with every lane as a double. It is exact for small
// whole numbers, and knows only the ops that keep them so.
#ifndef INGOT_TESTS_PLAIN_H
#define INGOT_TESTS_PLAIN_H

#include "sketch.h"

struct outcome run_plainly(const struct sketch *sketch);

#endif
