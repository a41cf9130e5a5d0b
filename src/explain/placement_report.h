// What `stats` and `explain` say about placement.
#ifndef INGOT_EXPLAIN_PLACEMENT_REPORT_H
#define INGOT_EXPLAIN_PLACEMENT_REPORT_H

#include "compiler/placement_summary.h"
#include "io/json.h"

void set_fallbacks(json_t *object, const struct placement_summary *summary);

// The device, the number of transfers and the fallbacks; with a GPU, also the backend and its reason.
void set_placement_stats(struct arena *arena, json_t *stats, const struct placement_summary *summary,
                         const ingot_options *options);

// Appends to a list, in the order in which they run.
void add_transfers(json_t *list, const struct graph *graph);

// Says of a tensor where it lives and, with several devices, how they share it.
void set_tensor_placement(json_t *tensor, const struct module *module, const struct value *value, int reader);

#endif
