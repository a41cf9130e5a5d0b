// What is kept of a graph's placement once the graph is freed.
#ifndef INGOT_COMPILER_PLACEMENT_SUMMARY_H
#define INGOT_COMPILER_PLACEMENT_SUMMARY_H

#include "compiler/ir/kernel.h"

struct fallback_note {
    const char *node, *op, *reason;
};

struct placement_summary {
    const char *device; // of the model's scope; NULL if nothing is on a GPU
    int transfers;
    LIST(struct fallback_note) fallbacks;
    struct map noted; // their nodes' names
};

// Of a placed graph and those inside it. It lives in the arena.
struct placement_summary summarise_placement(struct arena *arena, const struct graph *graph);

// Adds the fallbacks that it lacks, and takes the rest from the first that it is given.
void merge_summary(struct arena *arena, struct placement_summary *total,
                   const struct placement_summary *added);

#endif
