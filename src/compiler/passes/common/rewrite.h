// The sweep that most passes are written as.
#ifndef INGOT_COMPILER_PASSES_COMMON_REWRITE_H
#define INGOT_COMPILER_PASSES_COMMON_REWRITE_H

#include "compiler/ir/node.h"
#include "compiler/passes/passes.h"

// Returns what is to replace the node's one result, or NULL to keep the node, whose inputs it may change.
// New nodes go before the node. A replacement is broadcast to the old shape if it is smaller.
typedef struct value *node_rewriter(struct builder *b, struct node *node, void *state);

// Visits each node once, in order, with its inputs already replaced and use counts up to date; then removes
// dead code. A replacement takes over the names of the ONNX nodes that it makes unneeded. Returns whether any
// was made.
bool rewrite_graph(struct graph *graph, node_rewriter *rewrite, void *state);

// The node that makes a value, if that is an `op` and nothing else reads the value.
static inline struct node *sole_use_of(const struct value *value, enum op op)
{
    return value->use_count == 1 ? value_made_by(value, op) : NULL;
}

#endif
