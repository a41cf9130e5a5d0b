// The stages of one compilation, as events that are kept with the model and shown to a running profiler.
#ifndef INGOT_TRACE_STAGES_H
#define INGOT_TRACE_STAGES_H

#include <stdint.h>

#include "base/arena.h"

struct stage_log;

// One thread at a time may write to a log. It grows in the arena, so only inside try_call().
struct stage_log *stage_log_create(struct arena *arena);

// These accept a NULL log. Stages nest, and one name may be used many times. A name is a string literal.
void stage_begin(struct stage_log *log, const char *name);
void stage_end(struct stage_log *log);

// Gives the open stage the size of the graph before and after it.
void stage_count_nodes(struct stage_log *log, int before, int after);

// Notes one run of the C compiler, which overlaps others, by trace_ticks(). It keeps the names of the
// functions in it and the length of each one's source.
void stage_add_batch(struct stage_log *log, uint64_t begin, uint64_t end, const char *const *functions,
                     const char *const *sources, int count);

// A stage's calls together. Seconds leave out the stages inside it, so the rows add up to the total.
struct stage_row {
    const char *name;
    int calls;
    double seconds;
    int nodes_before, nodes_after; // of its first and last call; -1 if not given
};

// In order of first use. Calls that have not ended are left out.
int stage_rows(const struct stage_log *log, struct arena *arena, struct stage_row **rows);

struct stage_batch {
    double seconds;
    const char *const *functions; // these two live as long as the log
    const size_t *lengths;
    int function_count;
};

// The runs of the C compiler, slowest first.
int stage_batches(const struct stage_log *log, struct arena *arena, struct stage_batch **batches);

#endif
