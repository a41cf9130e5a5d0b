// Hands out consecutive pieces of one block. With no block yet, it only adds up their sizes.
#ifndef INGOT_MEMORY_BUMP_H
#define INGOT_MEMORY_BUMP_H

#include "base/types.h"

struct bump {
    char *block;
    size_t used;
};

static inline void *bump_take(struct bump *bump, size_t bytes, size_t alignment)
{
    size_t start = (size_t)round_up((int64_t)bump->used, (int64_t)alignment);
    bump->used = start + bytes;
    return bump->block ? bump->block + start : NULL;
}

#endif
