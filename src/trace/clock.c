// Reads the clock of events, and relates it to nanoseconds.
#include "trace/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "os/clock.h"

#ifdef __x86_64__
#include <cpuid.h>

enum { SOURCE_UNKNOWN, SOURCE_COUNTER, SOURCE_MONOTONIC };
static atomic_int source;

__attribute__((noinline)) static uint64_t ticks_from_any_source(void)
{
    if (source == SOURCE_UNKNOWN) {
        enum { INVARIANT_COUNTER = 1 << 8 };
        unsigned eax, ebx, ecx, edx;
        bool invariant = __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & INVARIANT_COUNTER);
        source = invariant ? SOURCE_COUNTER : SOURCE_MONOTONIC;
    }
    return source == SOURCE_COUNTER ? __builtin_ia32_rdtsc() : (uint64_t)monotonic_nanoseconds();
}

uint64_t trace_ticks(void)
{
    if (atomic_load_explicit(&source, memory_order_relaxed) == SOURCE_COUNTER)
        return __builtin_ia32_rdtsc();
    return ticks_from_any_source();
}
#elif defined(__aarch64__)
uint64_t trace_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}
#else
uint64_t trace_ticks(void)
{
    return (uint64_t)monotonic_nanoseconds();
}
#endif

// The tightest of a few tries, as the thread may be preempted between the two clocks.
struct clock_mark clock_mark_now(void)
{
    struct clock_mark best = {0};
    uint64_t least_gap = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = trace_ticks();
        int64_t nanoseconds = monotonic_nanoseconds();
        uint64_t gap = trace_ticks() - before;
        if (gap <= least_gap) {
            least_gap = gap;
            best = (struct clock_mark){before + gap / 2, nanoseconds};
        }
    }
    return best;
}

double clock_nanoseconds_per_tick(struct clock_mark first, struct clock_mark last)
{
    if (last.ticks <= first.ticks)
        return 0;
    return (double)(last.nanoseconds - first.nanoseconds) / (double)(last.ticks - first.ticks);
}
