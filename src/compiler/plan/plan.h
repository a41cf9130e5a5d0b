// Turns a fused graph into a Program.
#ifndef INGOT_COMPILER_PLAN_PLAN_H
#define INGOT_COMPILER_PLAN_PLAN_H

#include "compiler/ir/kernel.h"
#include "runtime/program.h"
#include "trace/stages.h"

struct plan_options {
    struct arena *arena; // that the program lives in; it needs nothing of the graph's or the model's file
    struct pool *pool;   // for packing weights
    struct stage_log *log;
    // Takes a constant for a GPU, whose data is not kept, and returns a number for it. NULL if the program
    // will never run.
    int (*upload)(void *uploads, int placement, const void *data, size_t bytes);
    void *uploads;
};

// Its nests have no functions yet.
struct program *plan_program(const struct graph *graph, const struct plan_options *options);

#endif
