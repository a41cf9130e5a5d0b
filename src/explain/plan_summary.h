// The summary of a plan, in which times are estimates.
#ifndef INGOT_EXPLAIN_PLAN_SUMMARY_H
#define INGOT_EXPLAIN_PLAN_SUMMARY_H

#include "compiler/ir/kernel.h"
#include "io/json.h"
#include "runtime/program.h"

// Adds "summary", "advice" and the figures of memory to ingot_explain()'s report. `graph` and `program` are
// NULL if the model has no plan until it is fed. `remedies` has the bits of those that may be advised.
void summarise_plan(struct arena *arena, json_t *report, const struct graph *graph,
                    const struct program *program, unsigned remedies);

#endif
