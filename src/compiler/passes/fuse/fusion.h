// What the files of the fusion pass share.
#ifndef INGOT_COMPILER_PASSES_FUSE_FUSION_H
#define INGOT_COMPILER_PASSES_FUSE_FUSION_H

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/node.h"

// ---- uses.c: how a kernel reads a value, which decides whether it may compute the value itself ----

// In the first three, each element is read at one point of the kernel's loops, in row-major order.
enum level {
    LEVEL_ROOT,    // an element for each of the root's
    LEVEL_ELEMENT, // an element for each of the kernel's frame
    LEVEL_ROW,     // an element for each row of the use's frame, which may or may not be the kernel's
    LEVEL_OTHER,   // in any other way
    LEVEL_MEMORY   // by a tuned or built-in kernel
};

struct use {
    struct group *group;
    enum level level;
    struct frame frame; // at LEVEL_ROW
    int reshapes;       // on the way there, each of which may nest the indices in another division
    bool repeated;      // an element is read many times, through a broadcast or a gather
    bool across;        // its adjacent elements are read by different rows
    bool cuttable;      // each index is a loop's position plus an offset, so a loop can be cut at any of them
};

// How a kernel that reads a node's result in this way reads the node's input.
struct use use_of_input(struct use use, const struct node *node, int input);

// Whether two frames have the same rows, whatever their shapes.
bool frames_match(struct module *module, struct frame a, struct frame b);

// ---- epilogues.c: the first half of fusion ----

// A kernel holds at most this many computing nodes, so that compile time grows linearly with the graph.
enum { MAX_KERNEL_NODES = 64 };

// How many more buffers a kernel may need once it computes the node.
int operands_added(const struct node *node);

// Gives each heavy node a kernel, with up to `limit` of the nodes that follow it. Sets those nodes' `kernel`,
// and stores the kernel's result, but leaves its `nodes` empty. The graph's values are numbered.
void form_epilogues(struct graph *graph, int value_count, int limit);

// Whether the kernel is a convolution's, and all that its registers leave to do is x * sigmoid(x).
bool ends_in_silu(const struct kernel *kernel);

// Whether a tuned kernel can add the operand as a constant for each column, or from memory.
bool is_bias(const struct node *heavy, const struct value *operand);
bool is_residual(struct module *module, const struct node *heavy, struct value *operand);

// ---- requantization.c: what an integer kernel does to its sums itself, before any generated code ----

// Sets the kernel's `registers` to do as many as they can of the nodes that follow its heavy op.
void match_requantization(struct module *module, struct kernel *kernel, struct node *const *nodes, int count);

// ---- gates.c ----

// Moves the product with a gate into a heavy kernel, if that saves a pass over memory.
void take_gate(struct module *module, struct kernel *kernel);

// Likewise the quantisation of an integer matmul's input, if it has a scale that is found during the run.
void take_quantizer(struct module *module, struct kernel *kernel);

// Whether it lies between -1 and 1, so that it can multiply the weights with no fear of overflow.
bool gate_is_bounded(struct value *gate);

// ---- chains.c and conv_chains.c: kernels that run block by block, so that their results stay in cache ----

// Replaces runs of the graph's kernels, which have no ids yet, by chains. Its values are numbered.
void form_chains(struct graph *graph, int value_count);

// What the files that find chains share. chain_of() gives the links' nodes to a new kernel.
struct kernel *chain_of(struct module *module, struct kernel *const *links, int count);
bool kernel_checks_indices(const struct kernel *kernel);
void link_convolutions(struct graph *graph);

// ---- masks.c ----

// The mask, if any, whose hidden columns a chain may skip. `rows` goes row by row over the result of `first`.
struct score_mask find_score_mask(struct module *module, const struct kernel *first,
                                  const struct kernel *rows);

#endif
