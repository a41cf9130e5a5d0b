// The compiler's stages, from a parsed model to a program with its generated code.
#ifndef INGOT_COMPILER_COMPILE_H
#define INGOT_COMPILER_COMPILE_H

#include "codegen/jit.h"
#include "compiler/onnx/lower.h"
#include "compiler/placement_summary.h"
#include "runtime/program.h"

struct compilation {
    struct arena *scratch;             // for the graph
    struct arena *arena;               // for the program
    struct weight_table *weight_table; // for its weights; NULL puts them in `arena` too
    const struct onnx_model *onnx;
    const ingot_options *options;
    struct pool *pool;
    struct stage_log *log;
    const struct target *target; // NULL for this processor
    bool plans_only;             // nothing is put on a GPU, so the program cannot run
};

struct compiled {
    const struct program *program;
    struct jit_result jit;
    const struct device_program *device_program; // NULL unless the program uses GPUs
    struct placement_summary placement;
};

// Throws, with a list of them, if there are unsupported nodes.
struct lowered compile_lower(const struct compilation *compilation, const struct lower_options *options);

// Runs the passes that the options ask for, and calls `after`, unless it is NULL, after each.
void compile_passes(const struct compilation *compilation, struct graph *graph,
                    void (*after)(void *argument, const char *pass, const struct graph *graph),
                    void *argument);

// Runs the passes, plans the program and generates its code.
struct compiled compile_graph(const struct compilation *compilation, struct graph *graph);

#endif
