// Origins: which ONNX nodes an IR node came from, through every rewrite.
#ifndef INGOT_COMPILER_IR_ORIGIN_H
#define INGOT_COMPILER_IR_ORIGIN_H

#include "runtime/source.h"

struct graph;
struct module;
struct node;

// A set of source nodes, as a tree that shares its branches.
struct origin {
    int source; // of its leftmost leaf. A rewrite adds what it absorbs on the right, so that is a node's own.
    int visit;
    const struct origin *left, *right; // NULL in a leaf
    const struct origin *heavy;        // its first leaf that was lowered to a matmul, conv or pool, or NULL
    const void *lister;                // the first to ask origins_listed_by() for it
};

// Notes an ONNX node. Its strings must last as long as the module.
const struct origin *origin_create(struct module *module, struct source source);
// After an ONNX node has been lowered, to the graph's nodes from `first` on.
void origin_note_heavy(const struct origin *leaf, const struct graph *graph, int first);
const struct origin *origin_union(struct module *module, const struct origin *a, const struct origin *b);

// The ONNX node that a node chiefly came from: its number or NONE, and itself or one that is named "".
int node_source(const struct node *node);
struct source source_of(const struct module *module, const struct node *node);

// Its source numbers, in rising order, in the module's scratch. Accepts NULL.
int origin_sources(struct module *module, const struct origin *origin, int **sources);

// The same for several origins, but if they share hundreds of sources with earlier listers, those are left
// out. So the lists of all the kernels name every source, and grow no faster than the graph.
int origins_listed_by(struct module *module, const void *lister, const struct origin *const *origins,
                      int count, int **sources);

#endif
