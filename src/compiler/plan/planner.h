// What the planner's files share. An `int` that stands for a dim is its place in the program's table.
#ifndef INGOT_COMPILER_PLAN_PLANNER_H
#define INGOT_COMPILER_PLAN_PLANNER_H

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"
#include "compiler/plan/dim_table.h"
#include "compiler/plan/plan.h"

struct lifetime {
    int first, last; // steps
};

// What the planners of all the module's graphs share.
struct planned_weights {
    struct weight_table *table; // what has been copied or packed for the host
    struct map uploads;         // the numbers of what has gone to a GPU; in the pass's arena
    unsigned features;          // of the processor, that the kernels need
};

struct planner {
    struct module *module;
    const struct graph *graph;
    const struct plan_options *options;
    struct program *program;
    struct arena *arena;   // the program's
    struct arena *scratch; // until this graph is planned
    struct planned_weights *weights;

    struct dim_table dims;
    struct map buffer_places, input_numbers, output_numbers; // by value id
    LIST(struct buffer) buffers;
    LIST(struct lifetime) lifetimes;
    LIST(struct step) steps;
    int widest_step;
    int placement; // where the step being planned wants its constants
};

// ---- buffers.c ----

int plan_dim(struct planner *planner, const struct dim *dim);
const int *plan_dims(struct planner *planner, const struct dim *const *dims, int count);

// Notes that the node gives the late symbols in its dims their values.
void plan_late_symbols(struct planner *planner, const struct node *node);

// A copy that lasts as long as the program, and is its only one.
const void *plan_constant(struct planner *planner, const struct value *constant);

int add_buffer(struct planner *planner, struct buffer buffer); // which is born at the step being planned

// Also notes that the step being planned touches the buffer.
int plan_buffer(struct planner *planner, struct value *value);
struct operand plan_operand(struct planner *planner, struct value *value, const struct shape *shape);

// Tells each step which buffers start and end with it. Returns the number of late slots.
int plan_lifetimes(struct planner *planner);

// ---- gpu.c ----

// The number of a constant at the planner's placement, which is a GPU.
int plan_upload(struct planner *planner, const struct value *constant);
void plan_gpu_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step);
void plan_transfer(struct planner *planner, const struct node *node, struct step *step);

// ---- heavy.c ----

void plan_heavy(struct planner *planner, const struct kernel *kernel, struct step *step);

// ---- profile.c, nests.c, chain.c, control.c and program.c ----

const struct kernel_table *plan_kernel_table(struct planner *planner); // of all the module's graphs
void plan_profile(struct planner *planner); // completes it for one graph, once its steps are planned
struct nest_launch plan_launch(struct planner *planner, const struct bound_nest *bound);
void plan_nests(struct planner *planner, const struct kernel *kernel, struct step *step);
void plan_chain(struct planner *planner, const struct kernel *kernel, struct step *step);

// `outer` is the planner of the graph around it, or NULL.
struct program *plan_graph(const struct graph *graph, const struct plan_options *options,
                           struct planner *outer);
void plan_control(struct planner *planner, const struct kernel *kernel); // adds a step of its own
void plan_results(struct planner *planner, const struct node *node, struct step *step);

#endif
