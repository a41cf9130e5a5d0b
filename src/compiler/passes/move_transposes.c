// Moves permutes down through scalar ops and reductions, and merges those that meet.
#include <string.h>

#include "compiler/passes/common/rewrite.h"

static struct value *permute_by(struct builder *b, struct value *x, const int8_t *order, bool inverse)
{
    const struct node *earlier = value_made_by(x, OP_PERMUTE);
    int axes[MAX_RANK];
    for (int i = 0; i < x->shape.rank; i++)
        axes[inverse ? order[i] : i] = inverse ? i : (int)order[i];
    for (int i = 0; i < x->shape.rank && earlier; i++)
        axes[i] = (int)earlier->attributes.axes[axes[i]];
    return ir_permute(b, earlier ? earlier->inputs[0] : x, axes);
}

static bool follows_for_free(const struct value *operand, const struct node *permute)
{
    const struct node *own = value_made_by(operand, OP_PERMUTE);
    int rank = permute->outputs[0]->shape.rank;
    if (own && operand->shape.rank == rank)
        return memcmp(own->attributes.axes, permute->attributes.axes, (size_t)rank) == 0;
    return value_is_constant(operand) || operand->shape.rank == 0;
}

static struct value *move_past_scalar(struct builder *b, const struct node *node)
{
    int rank = node->outputs[0]->shape.rank;
    const struct node *permute = NULL;
    for (int i = 0; i < node->input_count && !permute; i++)
        permute = node->inputs[i]->shape.rank == rank ? sole_use_of(node->inputs[i], OP_PERMUTE) : NULL;
    for (int i = 0; i < node->input_count && permute; i++)
        permute = follows_for_free(node->inputs[i], permute) ? permute : NULL;
    if (!permute)
        return NULL;
    struct value *inputs[3];
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i];
        unsigned missing = (1U << (rank - inputs[i]->shape.rank)) - 1;
        if (inputs[i]->shape.rank > 0)
            inputs[i] = permute_by(b, ir_unsqueeze(b, inputs[i], missing), permute->attributes.axes, true);
    }
    return permute_by(b, node_repeat(b, node, node->input_count, inputs), permute->attributes.axes, false);
}

static struct value *move_past_reduce(struct builder *b, const struct node *node)
{
    const struct node *permute = sole_use_of(node->inputs[0], OP_PERMUTE);
    if (!permute)
        return NULL;
    unsigned axes = 0;
    for (int i = 0; i < node->inputs[0]->shape.rank; i++)
        axes |= (node->attributes.reduce.axes >> i & 1) << permute->attributes.axes[i];
    struct value *reduced = ir_reduce(b, node->attributes.reduce.kind, permute->inputs[0], axes);
    return permute_by(b, reduced, permute->attributes.axes, false);
}

static struct value *move_past(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (node->op == OP_PERMUTE && value_made_by(node->inputs[0], OP_PERMUTE))
        return permute_by(b, node->inputs[0], node->attributes.axes, false);
    if (node->op == OP_REDUCE)
        return move_past_reduce(b, node);
    return op_info(node->op)->class == CLASS_SCALAR ? move_past_scalar(b, node) : NULL;
}

void move_transposes(struct graph *graph)
{
    rewrite_graph(graph, move_past, NULL);
}
