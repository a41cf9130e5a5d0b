// Where a model's compile time went, summed from the compile events of its load and its specialisations.
#ifndef INGOT_MODEL_STATS_H
#define INGOT_MODEL_STATS_H

#include "compiler/compile.h"

enum { MAX_STAGES = 64, MAX_SLOW_FUNCTIONS = 10, MAX_KERNEL_IDS = 8 };

// A generated function, with its part of the compiler's run that built it among others.
struct slow_function {
    double seconds, batch_seconds;
    size_t source_bytes;
    int batch_functions;
    const char *name, *kind; // of its first kernel
    int kernel_count, kernel_ids[MAX_KERNEL_IDS];
};

struct compile_times {
    int stage_count;
    struct stage_row stages[MAX_STAGES];
    struct stage_row other; // what no stage covers
    int generated, reused, compiler_runs;
    int slow_count;
    struct slow_function slowest[MAX_SLOW_FUNCTIONS]; // slowest first
};

// A log with one open event, which holds all the stages. `log_arena` outlives the graph.
struct stage_log *begin_compilation(struct arena *log_arena, const char *name);

// Frees the compilation's scratch, and ends that event.
void end_compilation(const struct compilation *compilation);

// Adds an ended log to the model's statistics. `compiled` may be NULL. The caller holds the model's lock or
// its only reference.
void count_compilation(ingot_model *model, const struct compiled *compiled, const struct stage_log *log,
                       struct arena *log_arena);

#endif
