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
    // Told of each large constant once the planner has read it for the last time. May be NULL.
    void (*done_with)(void *argument, const void *data, size_t bytes);
    void *argument;
    // Takes a constant for a GPU, whose data is not kept, and returns a number for it. NULL if the program
    // will never run.
    int (*upload)(void *uploads, int placement, const void *data, size_t bytes);
    void *uploads;
};

// Its nests have no functions yet.
struct program *plan_program(const struct graph *graph, const struct plan_options *options);

int node_source(const struct node *node); // the ONNX node that it chiefly came from, or NONE

// For a profile or a plan: "map", "row", "matmul", "conv", "pool", "chain", a built-in kernel's name, or
// "bind".
const char *kernel_kind_name(const struct kernel *kernel);

// The ONNX nodes that a kernel came from, as the module's source numbers in rising order.
// See origins_listed_by(). This list and the next are in the module's scratch.
int kernel_sources(struct module *module, const struct kernel *kernel, int **sources);

// The stored values, inputs and constants that a kernel reads, each once.
int kernel_inputs(struct module *module, const struct kernel *kernel, struct value ***inputs);

// Its arithmetic, counted as the operators define it, and the least that it must move to and from memory.
const struct dim *kernel_flops(struct module *module, const struct kernel *kernel);
const struct dim *kernel_bytes(struct module *module, const struct kernel *kernel);

#endif
