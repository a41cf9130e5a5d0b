// How near a kernel comes to the machine's ceilings.
#ifndef INGOT_EXPLAIN_PROFILE_ROOFLINE_H
#define INGOT_EXPLAIN_PROFILE_ROOFLINE_H

#include <jansson.h>

#include "trace/snapshot.h"

// Sums over a kernel's calls. Starts as {0}.
struct roofline {
    double flops, bytes;
    double arithmetic_seconds, memory_seconds; // that each alone would take at its ceiling
    double least_seconds;                      // the longer of the two, call by call
    int threads;                               // the most
};

void roofline_add(struct roofline *roofline, const struct profile_event *event, bool ceilings);

// An object of the kernel's rates, and of its ceilings if they were measured. NULL for lack of memory.
json_t *roofline_json(const struct roofline *roofline, const struct trace_kernel *kernel, int64_t calls,
                      double seconds);

#endif
