// What the files of the pass that splits the batch share.
#ifndef INGOT_COMPILER_PASSES_SPLIT_SPLITTER_H
#define INGOT_COMPILER_PASSES_SPLIT_SPLITTER_H

#include "compiler/ir/node.h"

struct splitter {
    struct module *module;
    const struct atom *batch;
    struct map peers; // by atom id: the symbols that are split as the batch is, which broadcast with it
    // By value id: the node through which it depends on the batch's size or on a row's number, or NULL. Each
    // device counts only its own rows, so such a value can serve for nothing but finding the same row again.
    const struct node **counters;
};

// The dim with the batch in place of its peers.
const struct dim *with_one_batch(const struct splitter *splitter, const struct dim *dim);

// What `size` is a multiple of the batch by, or NULL.
const struct dim *per_row(const struct splitter *splitter, const struct dim *size);

// Whether each row of a gather's result, which is split so, is read from the same row of its operands.
// Sizes that this depends on become a check in the graph.
bool gathers_within_rows(struct splitter *splitter, struct graph *graph, const struct node *gather,
                         struct batch_split split);

// Where an axis of one of a node's operands goes in one of its results. NONE if the node combines or moves
// the elements along it, or if that is not known. Not for a reshape, an if or a loop.
int axis_in_result(const struct node *node, int input, int axis, int output);

#endif
