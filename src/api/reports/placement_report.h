// What `stats` and `explain` say about placement.
#ifndef INGOT_API_REPORTS_PLACEMENT_REPORT_H
#define INGOT_API_REPORTS_PLACEMENT_REPORT_H

#include "ir/kernel.h"
#include "report/json.h"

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

void set_fallbacks(json_t *object, const struct placement_summary *summary);

// The device, the number of transfers and the fallbacks; with a GPU, also the backend and its reason.
void set_placement_stats(struct arena *arena, json_t *stats, const struct placement_summary *summary,
                         const ingot_options *options);

// Appends to a list, in the order in which they run.
void add_transfers(json_t *list, const struct graph *graph);

// Says of a tensor where it lives and, with several devices, how they share it.
void set_tensor_placement(json_t *tensor, const struct module *module, const struct value *value, int reader);

#endif
