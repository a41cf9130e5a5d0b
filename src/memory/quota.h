// Counts the host memory that a context holds for its runs, and refuses what would be too much.
#ifndef INGOT_MEMORY_QUOTA_H
#define INGOT_MEMORY_QUOTA_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"

// Starts as {0}. A NULL one can be taken from, and counts and refuses nothing.
struct quota {
    size_t limit;          // 0 for all the memory that the process could have
    atomic_size_t held;    // what is kept from run to run
    atomic_size_t passing; // what counts for the present run alone: outputs, and copies of inputs
    atomic_bool refused;   // during the present run
};

// Ask before allocating. `what` says what the memory is for, such as "the workspace".
bool quota_take(struct quota *quota, size_t bytes, const char *what, struct error *error);
void quota_give_back(struct quota *quota, size_t bytes);

// For memory that is never given back, since it stops counting when the run ends. One thread at a time.
bool quota_take_passing(struct quota *quota, size_t bytes, const char *what, struct error *error);

// The size for something that needs `least` bytes and will grow: `wanted`, or less near the limit.
size_t quota_stretch(const struct quota *quota, size_t least, size_t wanted);

// Whether a block from an earlier run can hold an output. Under a limit, one far too large cannot.
static inline bool quota_reuses(const struct quota *quota, size_t capacity, size_t bytes)
{
    return bytes <= capacity && (!quota->limit || capacity / 2 <= bytes);
}

// For when the system refuses what the quota did not. Returns false.
bool fail_to_allocate(struct error *error, size_t bytes, const char *what);

#endif
