// Adding a node of any op: what the builder's files and the passes share.
#ifndef INGOT_COMPILER_IR_NODE_H
#define INGOT_COMPILER_IR_NODE_H

#include "compiler/ir/builder.h"

struct value *value_create(struct module *module, ingot_type type, const struct shape *shape);

// A node that is not yet in the graph. Its outputs have no type or shape, and its other arrays are copies.
struct node *node_create(struct builder *b, enum op op, int input_count, struct value *const *inputs,
                         int dim_count, const struct dim *const *dims, int output_count);

// Applies the op's rule to a node with one output, then folds it or adds it. Returns its result.
struct value *node_finish(struct builder *b, struct node *node);

// Adds a node as it is.
void node_append(struct builder *b, struct node *node);

// The same op with the same attributes on other inputs: not yet added, and finished.
struct node *node_copy(struct builder *b, const struct node *node, int input_count,
                       struct value *const *inputs);
struct value *node_repeat(struct builder *b, const struct node *node, int input_count,
                          struct value *const *inputs);

// Never folded, since it may be wanted for its memory alone.
struct value *append_copy(struct builder *b, struct value *x);

// Requires that a size is not negative, and returns it with that range.
const struct dim *require_size(struct builder *b, const struct dim *size, const char *message);

// Requires that two operands can be multiplied as matrices, and returns the size that they share.
const struct dim *matmul_depth(struct builder *b, const struct value *x, const struct value *y);

// The result of a node whose inputs' contents are known, or NULL.
struct value *node_contents(struct builder *b, const struct node *node);

// Whether a kernel can read the node's result straight from its input, through strides.
static inline bool node_is_strided_view(const struct node *node)
{
    return node->op == OP_RESHAPE || node->op == OP_PERMUTE || node->op == OP_BROADCAST ||
           node->op == OP_SLICE;
}

// Whether it is a concat whose parts are written in place, which leaves it nothing to do.
static inline bool node_is_assembled(const struct node *node)
{
    return node->op == OP_CONCAT && node->inputs[0]->home == node->outputs[0];
}

static inline bool node_is_fusable(const struct node *node)
{
    return op_info(node->op)->class <= CLASS_REDUCE && !node_is_assembled(node);
}

#endif
