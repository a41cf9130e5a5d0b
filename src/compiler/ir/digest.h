// A hash that is long enough to stand for what it was made from.
#ifndef INGOT_COMPILER_IR_DIGEST_H
#define INGOT_COMPILER_IR_DIGEST_H

#include <stddef.h>
#include <stdint.h>

// Starts as {0}.
struct digest {
    uint64_t low, high;
};

void digest_add(struct digest *digest, const void *data, size_t bytes);

#endif
