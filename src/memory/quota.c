// Holds a run's memory to the caller's limit, and to what the machine has.
#include "memory/quota.h"

#include <stdint.h>

#include "os/machine.h"

// Any machine has this much, so a smaller run never asks.
enum { SURELY_THERE_BYTES = 16 << 20 };

// The system grants more than it has, and kills the process that touches it.
static size_t ceiling_for(size_t needed)
{
    static atomic_size_t known = SURELY_THERE_BYTES;
    if (needed > known)
        known = (size_t)usable_memory_bytes();
    return known;
}

static size_t sum_or_most(size_t a, size_t b)
{
    return a + b < a ? SIZE_MAX : a + b;
}

static bool admits(struct quota *quota, size_t counted, size_t bytes, const char *what, struct error *error)
{
    size_t needed = sum_or_most(counted, bytes);
    bool over_limit = quota->limit && needed > quota->limit;
    if (!over_limit && needed <= ceiling_for(needed))
        return true;
    quota->refused = true;
    if (over_limit)
        return fail(error, INGOT_CODE_MAX_RUN_BYTES,
                    "the run needs at least %zu bytes, %zu of them for %s, but max_run_bytes is %zu", needed,
                    bytes, what, quota->limit);
    return fail(error, INGOT_NO_MEMORY,
                "out of memory: the run needs at least %zu bytes, %zu of them for %s, but this process can "
                "have at most %zu",
                needed, bytes, what, ceiling_for(needed));
}

bool quota_take(struct quota *quota, size_t bytes, const char *what, struct error *error)
{
    if (!quota)
        return true;
    size_t held = quota->held;
    do {
        if (!admits(quota, held + quota->passing, bytes, what, error))
            return false;
    } while (!atomic_compare_exchange_weak(&quota->held, &held, held + bytes));
    return true;
}

void quota_give_back(struct quota *quota, size_t bytes)
{
    if (quota)
        quota->held -= bytes;
}

bool quota_take_passing(struct quota *quota, size_t bytes, const char *what, struct error *error)
{
    if (!quota)
        return true;
    size_t passing = quota->passing;
    if (!admits(quota, quota->held + passing, bytes, what, error))
        return false;
    atomic_store_explicit(&quota->passing, passing + bytes, memory_order_relaxed);
    return true;
}

// Taking half of what is left leaves some for others, and still reaches the limit in few steps.
size_t quota_stretch(const struct quota *quota, size_t least, size_t wanted)
{
    if (!quota || wanted <= least)
        return wanted > least ? wanted : least;
    size_t counted = quota->held + quota->passing;
    size_t most = ceiling_for(sum_or_most(counted, sum_or_most(wanted, wanted)));
    if (quota->limit && quota->limit < most)
        most = quota->limit;
    size_t needed = sum_or_most(counted, least);
    size_t spare = needed < most ? (most - needed) / 2 : 0;
    return spare < wanted - least ? least + spare : wanted;
}

bool fail_to_allocate(struct error *error, size_t bytes, const char *what)
{
    return fail(error, INGOT_NO_MEMORY, "out of memory: could not allocate %zu bytes for %s", bytes, what);
}
