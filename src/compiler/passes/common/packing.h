// A heavy node's constant weights: where they lie, and how the host packs them.
#ifndef INGOT_COMPILER_PASSES_COMMON_PACKING_H
#define INGOT_COMPILER_PASSES_COMMON_PACKING_H

#include "compiler/ir/graph.h"

// A constant, through a view with fixed strides.
struct weight_view {
    const struct value *base; // NULL for none
    int64_t offset, rank, sizes[MAX_RANK], strides[MAX_RANK];
};

// A heavy node's weights, not yet read.
struct node_weights {
    const struct node *node;
    int count; // 0 if they cannot be packed. A merged matmul has several, which go side by side.
    struct weight_view *parts; // those of a matmul are one matrix for all its batches
    struct weight_view scales, zeros;
    int64_t columns;      // of all the parts
    struct digest digest; // of all that
};

struct node_weights find_weights(struct module *module, const struct node *node);
// One part, from that column on. It lasts until the module's scratch is cleared.
struct weight_matrix read_weights(const struct node_weights *weights, int part, int64_t first_column);

// Of a matmul or a convolution. Without constant weights, it has only a shape and a format.
struct packed_weights {
    struct node_weights weights;
    struct conv_shape shape;
    struct weight_format format;
    struct digest digest;
    size_t bytes;
};

struct packed_weights choose_packing(struct module *module, const struct node *node);
void pack_weights(struct module *module, const struct packed_weights *packed, void *memory);

#endif
