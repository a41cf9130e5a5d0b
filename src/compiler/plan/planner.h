// What the planner's files share. An `int` that stands for a dim is its place in the program's table.
#ifndef INGOT_COMPILER_PLAN_PLANNER_H
#define INGOT_COMPILER_PLAN_PLANNER_H

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"
#include "compiler/plan/plan.h"

struct lifetime {
    int first, last; // steps
};

// What has been copied, packed or uploaded, for all the module's graphs. It is in the pass's arena.
struct planned_weights {
    struct map constants, packed;
    struct last_uses *last_uses;
    unsigned features; // of the processor, that the kernels need
};

struct planner {
    struct module *module;
    const struct graph *graph;
    const struct plan_options *options;
    struct program *program;
    struct arena *arena;   // the program's
    struct arena *scratch; // until this graph is planned
    struct planned_weights *weights;

    struct map dim_places, entry_places, late_symbols;
    LIST(struct dim_entry) dims;
    int late_end; // past the last late entry

    struct map buffer_places, input_numbers, output_numbers; // by value id
    LIST(struct buffer) buffers;
    LIST(struct lifetime) lifetimes;
    LIST(struct step) steps;
    int widest_step;
    int placement; // where the step being planned wants its constants
};

// ---- dim_table.c ----

int plan_dim(struct planner *planner, const struct dim *dim);
const int *plan_dims(struct planner *planner, const struct dim *const *dims, int count);

// Notes that the node gives the late symbols in its dims their values.
void plan_late_symbols(struct planner *planner, const struct node *node);

// ---- buffers.c ----

int add_buffer(struct planner *planner, struct buffer buffer); // which is born at the step being planned

// Also notes that the step being planned touches the buffer.
int plan_buffer(struct planner *planner, struct value *value);
const void *plan_constant(struct planner *planner, const struct value *constant);
struct operand plan_operand(struct planner *planner, struct value *value, const struct shape *shape);

// Tells each step which buffers start and end with it. Returns the number of late slots.
int plan_lifetimes(struct planner *planner);

// ---- last_uses.c ----

struct last_uses *find_last_uses(const struct graph *graph);
// Comes after each node. Tells options->done_with of the constants that no later node reads, in any graph.
void pass_last_uses(struct planner *planner);

// ---- gpu.c ----

// The number of a constant at the planner's placement, which is a GPU.
int plan_upload(struct planner *planner, const struct value *constant);
void plan_gpu_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step);
void plan_transfer(struct planner *planner, const struct node *node, struct step *step);

// ---- heavy.c ----

void plan_heavy(struct planner *planner, const struct kernel *kernel, struct step *step);

// What tells packed weights apart.
struct packing {
    const void *weights, *parameters; // their scales or their zero points
    int64_t layout[3 * WINDOW_AXES + 6];
};

// Returns memory to pack into, and begins a stage of the log; or NULL if they have been packed in this way
// before.
void *start_packing(struct planner *planner, const struct packing *packing, size_t bytes,
                    const void **packed);

// Where the weights start, if they are a constant with fixed strides.
const void *constant_weights(struct planner *planner, struct value *weights, struct strided *view);
const void *constant_matrix(struct planner *planner, const struct node *matmul,
                            struct strided *view); // for all batches
const float *scale_of(struct planner *planner, const struct node *node);

// A merged matmul's weights after the first follow its scale.
static inline struct value *matrix_part(const struct node *node, int part)
{
    return node->inputs[part ? 2 + part : 1];
}

// ---- integer.c ----

void plan_integer(struct planner *planner, const struct kernel *kernel, struct heavy_step *step);

// ---- profile.c, nests.c, chain.c, control.c and program.c ----

const struct kernel_table *plan_kernel_table(struct planner *planner); // of all the module's graphs
void plan_profile(struct planner *planner); // completes it for one graph, once its steps are planned
void plan_nests(struct planner *planner, const struct kernel *kernel, struct step *step);
void plan_chain(struct planner *planner, const struct kernel *kernel, struct step *step);

// `outer` is the planner of the graph around it, or NULL.
struct program *plan_graph(const struct graph *graph, const struct plan_options *options,
                           struct planner *outer);
void plan_control(struct planner *planner, const struct kernel *kernel); // adds a step of its own
void plan_results(struct planner *planner, const struct node *node, struct step *step);

#endif
