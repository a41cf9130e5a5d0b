// Turns a fused graph into a Program.
#ifndef INGOT_COMPILER_PLAN_PLAN_H
#define INGOT_COMPILER_PLAN_PLAN_H

#include "compiler/ir/kernel.h"
#include "runtime/program.h"
#include "trace/stages.h"

struct plan_options {
    struct arena *arena; // that the program lives in; it needs nothing of the graph's or the model's file
    struct stage_log *log;
    const struct upload *upload; // for constants on a GPU; NULL if the program will never run there
};

// Its nests have no functions yet.
struct program *plan_program(const struct graph *graph, const struct plan_options *options);

typedef LIST(const struct step *) step_pointers;
void list_steps(struct arena *arena, const struct program *program, step_pointers *steps); // nested ones too

#endif
