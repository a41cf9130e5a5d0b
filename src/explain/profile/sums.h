// A profile's events, summed into the rows of its tables.
#ifndef INGOT_EXPLAIN_PROFILE_SUMS_H
#define INGOT_EXPLAIN_PROFILE_SUMS_H

#include "explain/profile/roofline.h"

// Rows nest no deeper: what lies below is summed at this depth.
enum { MAX_ROW_DEPTH = 16 };

// In nanoseconds.
struct timing {
    int64_t calls;
    double total, self, least, most;
};

struct row_list {
    struct profile_row **items; // the largest total first
    int count, capacity;
};

struct profile_row {
    const char *name;
    struct timing timing;
    struct row_list inner; // events that are summed under it, or a module's modules
    int depth, serial;

    // Of events.
    ingot_event_type type;
    ingot_event_role role;
    const struct profile_row *parent; // that a unique event is summed for
    double nested;                    // of a type: the part of its total that lies inside events of that type

    // Of a kernel.
    const struct trace_kernel *kernel;
    const char *device; // the GPU that ran it, "several GPUs", or NULL
    int program;
    struct roofline roofline;

    // Of an operator or a module.
    double share, own_share; // of the kernel that is being added; `share` is negative between kernels
};

struct profile_sums {
    struct row_list types, events, kernels, operators, modules;
    LIST(const struct trace_memory *) memories; // for each program, of its run with the highest peak, or NULL
    double busy, kernel_time; // the self time of all events that are not special, and of all kernels
};

// Only inside try_call(). With `ceilings` it measures those that the kernels need.
struct profile_sums profile_sum(struct arena *arena, const struct ingot_profile *profile, bool ceilings);

#endif
