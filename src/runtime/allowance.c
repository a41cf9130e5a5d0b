// Holds a run's memory to the caller's limit, and to what the machine has.
#include "runtime/allowance.h"

#include <stdint.h>
#include <sys/sysinfo.h>

#include "base/types.h"
#include "cpu/cores.h"

// Any machine has this much, so a smaller run never asks.
enum { SURELY_THERE_BYTES = 16 << 20 };

static size_t machine_bytes(void)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return SIZE_MAX;
    return (size_t)cgroup_memory_bytes("", (int64_t)(machine.totalram * machine.mem_unit),
                                       (int64_t)(machine.totalswap * machine.mem_unit));
}

// The system grants more than it has, and kills the process that touches it.
static size_t ceiling_for(size_t needed)
{
    static atomic_size_t known = SURELY_THERE_BYTES;
    if (needed > known)
        known = machine_bytes();
    return known;
}

static size_t sum_or_most(size_t a, size_t b)
{
    return a + b < a ? SIZE_MAX : a + b;
}

static bool admits(struct allowance *allowance, size_t counted, size_t bytes, const char *what,
                   struct error *error)
{
    size_t needed = sum_or_most(counted, bytes);
    bool over_limit = allowance->limit && needed > allowance->limit;
    if (!over_limit && needed <= ceiling_for(needed))
        return true;
    allowance->refused = true;
    if (over_limit)
        return fail(error, INGOT_LIMIT,
                    "the run needs at least %zu bytes, %zu of them for %s, but max_run_bytes is %zu", needed,
                    bytes, what, allowance->limit);
    return fail(error, INGOT_NO_MEMORY,
                "out of memory: the run needs at least %zu bytes, %zu of them for %s, but this process can "
                "have at most %zu",
                needed, bytes, what, ceiling_for(needed));
}

bool allowance_take(struct allowance *allowance, size_t bytes, const char *what, struct error *error)
{
    if (!allowance)
        return true;
    size_t held = allowance->held;
    do {
        if (!admits(allowance, held + allowance->passing, bytes, what, error))
            return false;
    } while (!atomic_compare_exchange_weak(&allowance->held, &held, held + bytes));
    return true;
}

void allowance_give_back(struct allowance *allowance, size_t bytes)
{
    if (allowance)
        allowance->held -= bytes;
}

bool allowance_take_passing(struct allowance *allowance, size_t bytes, const char *what, struct error *error)
{
    if (!allowance)
        return true;
    size_t passing = allowance->passing;
    if (!admits(allowance, allowance->held + passing, bytes, what, error))
        return false;
    atomic_store_explicit(&allowance->passing, passing + bytes, memory_order_relaxed);
    return true;
}

// Taking half of what is left leaves some for others, and still reaches the limit in few steps.
size_t allowance_stretch(const struct allowance *allowance, size_t least, size_t wanted)
{
    if (!allowance || wanted <= least)
        return wanted > least ? wanted : least;
    size_t counted = allowance->held + allowance->passing;
    size_t most = ceiling_for(sum_or_most(counted, sum_or_most(wanted, wanted)));
    if (allowance->limit && allowance->limit < most)
        most = allowance->limit;
    size_t needed = sum_or_most(counted, least);
    size_t spare = needed < most ? (most - needed) / 2 : 0;
    return spare < wanted - least ? least + spare : wanted;
}

bool fail_to_allocate(struct error *error, size_t bytes, const char *what)
{
    return fail(error, INGOT_NO_MEMORY, "out of memory: could not allocate %zu bytes for %s", bytes, what);
}
