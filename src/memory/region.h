// A block of memory that runs reuse, and that only grows.
#ifndef INGOT_MEMORY_REGION_H
#define INGOT_MEMORY_REGION_H

#include "memory/quota.h"

// Starts as {0}. It is aligned to 64 bytes. On a GPU, `data` is the device's handle.
struct region {
    char *data;
    size_t capacity;
    int placement;
};

// These are for a region on the host. `what` says what it is for, as in quota_take().

// Makes room for `bytes`. Growing loses the contents.
bool region_reserve(struct quota *quota, struct region *region, size_t bytes, const char *what,
                    struct error *error);

// Makes room for `bytes`, and for more to come, keeping the first `kept`.
bool region_extend(struct quota *quota, struct region *region, size_t kept, size_t bytes, const char *what,
                   struct error *error);

void region_release(struct quota *quota, struct region *region); // leaves it empty

#endif
