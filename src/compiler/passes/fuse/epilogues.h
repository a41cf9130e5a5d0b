// The first half of fusion.
#ifndef INGOT_COMPILER_PASSES_FUSE_EPILOGUES_H
#define INGOT_COMPILER_PASSES_FUSE_EPILOGUES_H

#include "compiler/ir/kernel.h"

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

#endif
