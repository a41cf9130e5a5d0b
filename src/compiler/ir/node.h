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

// An OP_COPY or an OP_TRANSFER. Never folded, since it may be wanted for its memory alone.
struct value *append_copy(struct builder *b, enum op op, struct value *x);
struct value *append_input(struct graph *graph, const char *name, ingot_type type, const struct shape *shape);

// For a pass to add nodes that stand for the same ONNX nodes as the value does.
static inline struct builder builder_for(struct graph *graph, const struct value *value)
{
    return (struct builder){graph->module, graph, value->producer ? value->producer->origin : NULL};
}

// Gives a value that holds the same elements as `like` its name and its split, and a placement. Returns it.
static inline struct value *place_like(struct value *value, const struct value *like, int placement)
{
    value->name = like->name;
    value->split = like->split;
    value->placement = placement;
    if (value->producer)
        value->producer->placement = placement;
    return value;
}

// Where a node reads an operand. The one built-in kernel that a GPU has is the update, and the host steers
// that by the operands which say where it writes.
static inline int operand_placement(const struct node *node, int input)
{
    return node->op == OP_BUILTIN && input >= 2 && input < node->input_count ? ON_HOST : node->placement;
}

// Requires that a size is not negative, and returns it with that range.
const struct dim *require_size(struct builder *b, const struct dim *size, const char *message);

// Requires that two operands can be multiplied as matrices, and returns the size that they share.
const struct dim *matmul_depth(struct builder *b, const struct value *x, const struct value *y);

// The result of a node whose inputs' contents are known, or NULL.
struct value *node_contents(struct builder *b, const struct node *node);

// One element of the result of a scalar op, a view or a reduction on integers, as a dim, or NULL if no dim
// can express it. read() gives the element of an operand likewise.
struct index;
typedef const struct dim *element_reader(void *argument, const struct value *value,
                                         const struct index *index);
const struct dim *node_element(struct module *module, const struct node *node, const struct index *index,
                               element_reader *read, void *argument);
// The reader of a constant or an OP_DIMS. NULL unless the index is fixed, and inside it.
const struct dim *known_element(void *module, const struct value *value, const struct index *index);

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
