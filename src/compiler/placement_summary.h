// What is kept of a graph's placement once the graph is freed.
#ifndef INGOT_COMPILER_PLACEMENT_SUMMARY_H
#define INGOT_COMPILER_PLACEMENT_SUMMARY_H

#include "compiler/ir/kernel.h"

struct placement_summary {
    const char *device; // that was asked for; NULL if nothing is on a GPU
    int transfers;
    int64_t weight_bytes; // set once they are uploaded
    LIST(struct fallback) fallbacks;
    struct map noted; // their nodes' names
};

// Of a placed graph and those inside it. It lives in the arena.
struct placement_summary summarise_placement(struct arena *arena, const struct graph *graph);

// Adds the fallbacks that it lacks, and takes the rest from the first that it is given.
void merge_summary(struct arena *arena, struct placement_summary *total,
                   const struct placement_summary *added);

#endif
