// The clock of all events: the cycle counter where its rate is constant, and otherwise the monotonic clock.
#ifndef INGOT_TRACE_CLOCK_H
#define INGOT_TRACE_CLOCK_H

#include <stdint.h>

uint64_t trace_ticks(void); // never 0

// One moment on both clocks.
struct clock_mark {
    uint64_t ticks;
    int64_t nanoseconds; // CLOCK_MONOTONIC
};

struct clock_mark clock_mark_now(void);

// However close the marks are, an interval between them is wrong by no more than the time it takes to make a
// mark.
double clock_nanoseconds_per_tick(struct clock_mark first, struct clock_mark last);

#endif
