// What the files that report on a profile share. Its events are summed into rows (sums.c), which become JSON
// (tables.c), which becomes text (text.c). Call these only inside try_call(); results live in the arena.
#ifndef INGOT_EXPLAIN_PROFILE_PROFILE_H
#define INGOT_EXPLAIN_PROFILE_PROFILE_H

#include "base/text.h"
#include "io/json.h"
#include "trace/snapshot.h"

// Rows nest no deeper: what lies below is summed at this depth.
enum { MAX_ROW_DEPTH = 16 };

// In nanoseconds.
struct timing {
    int64_t calls;
    double total, self, least, most;
};

// Sums over a kernel's calls, which tell how near it comes to the machine's ceilings.
struct roofline {
    double flops, bytes;
    double arithmetic_seconds, memory_seconds; // that each alone would take at its ceiling
    double least_seconds;                      // the longer of the two, call by call
    int threads;                               // the most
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

// With `ceilings` it measures those that the kernels need.
struct profile_sums profile_sum(struct arena *arena, const struct ingot_profile *profile, bool ceilings);

void roofline_add(struct roofline *roofline, const struct profile_event *event, bool ceilings);
// An object of a kernel's rates, and of its ceilings if they were measured. NULL for lack of memory.
json_t *roofline_json(const struct profile_row *row);

// <ingot/profile.h> lists the members.
json_t *profile_tables(struct arena *arena, const struct ingot_profile *profile, bool ceilings);

// Sets their "summary" and "advice".
void summarise_profile(struct arena *arena, const struct profile_sums *sums, json_t *tables);

// Those tables as text, each cut to the `most_rows` with the largest totals.
const char *profile_text(struct arena *arena, const json_t *tables, int most_rows);

// In Chrome's trace event format.
struct text profile_timeline(struct arena *arena, const struct ingot_profile *profile);

#endif
