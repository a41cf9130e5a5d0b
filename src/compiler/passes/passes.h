// The passes, which take a lowered graph to a list of kernels. passes.c gives their order.
#ifndef INGOT_COMPILER_PASSES_PASSES_H
#define INGOT_COMPILER_PASSES_PASSES_H

#include "compiler/ir/graph.h"
#include "trace/stages.h"

struct pass_options {
    bool optimize; // otherwise only what a graph needs in order to run
    bool cache_hints;
    struct stage_log *log;
    void (*after)(void *argument, const char *pass, const struct graph *graph); // or NULL
    void *argument;
};

// The graph is verified after each.
void run_passes(struct graph *graph, const struct pass_options *options);

// Each leaves the graph's results as they were, within rounding.
void widen_halves(struct graph *graph);
void remove_dead_code(struct graph *graph);
void fold_dequantize(struct graph *graph);
void read_halves(struct graph *graph);
void pack_codes(struct graph *graph);
void fold_constants(struct graph *graph);
void share_subexpressions(struct graph *graph);
void simplify(struct graph *graph);
void move_transposes(struct graph *graph);
void fold_pads(struct graph *graph);
void fold_scales(struct graph *graph);
void read_in_place(struct graph *graph);
void quantize_weights(struct graph *graph); // but for the precision that the caller gave up
void merge_matmuls(struct graph *graph);
void update_in_place(struct graph *graph);
void share_tables(struct graph *graph);
void ungroup_channels(struct graph *graph);
void split_reductions(struct graph *graph); // after layouts are chosen

// Whether it writes over a part of its first operand or adds to it, as update_in_place() looks for.
bool node_is_update(const struct node *node);

// These two act on the outermost graph and all within it, by the module's placements. The first throws,
// naming the node, if rows of the batch are mixed. After the second only a transfer, an if or a loop reads a
// value at another placement than its own.
void split_batch(struct graph *graph);
void place_on_devices(struct graph *graph);

// Leaves no heavy op on bytes on a GPU.
void center_bytes(struct graph *graph);

// Gives values their order in memory, and makes each operand of a heavy or built-in op a view that it can
// read of a stored value. Afterwards each output is a value of its own, whose memory is the output's,
// row-major.
void choose_layouts(struct graph *graph);

// Gives the parts of a stored, channels-last concat their homes in it.
void assemble_concats(struct graph *graph);

// These set the graph's kernels: as few as the rules allow, or one for each node but the strided views.
void fuse(struct graph *graph);
void keep_apart(struct graph *graph);

void mark_cache_hints(struct graph *graph);

#endif
