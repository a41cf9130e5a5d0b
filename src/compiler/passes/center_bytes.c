// A GPU's heavy kernels take no zero points. So there a product of bytes becomes one of int32 operands from
// which those are subtracted, with the same sums. Constant weights are then decoded from their bytes.
#include "compiler/passes/common/rewrite.h"

static struct value *centered(struct builder *b, struct value *x, struct value *zero)
{
    x = ir_cast(b, x, INGOT_INT32);
    return value_is_number(zero, 0) ? x : ir_sub(b, x, ir_cast(b, zero, INGOT_INT32));
}

// No rule infers such a product, and the result has the shape that it had.
static struct value *centered_product(struct builder *b, const struct node *node)
{
    struct value *weights = node->inputs[1], *zero = node->inputs[WEIGHT_ZERO];
    if (node->op == OP_CONV && zero->shape.rank)
        zero = ir_unsqueeze(b, zero, (1U << weights->shape.rank) - 2);
    struct value *inputs[] = {centered(b, node->inputs[0], node->inputs[INPUT_ZERO]),
                              centered(b, weights, zero)};
    struct node *product = node_copy(b, node, COUNT_OF(inputs), inputs);
    node_append(b, product);
    return product->outputs[0];
}

// Padding counts as the least byte.
static struct value *float_pool(struct builder *b, const struct node *node)
{
    struct value *x = ir_cast(b, node->inputs[0], INGOT_FLOAT32);
    return ir_cast(b, ir_max(b, node_repeat(b, node, 1, &x), ir_number(b, INGOT_FLOAT32, 0)), INGOT_UINT8);
}

static struct value *center_node(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (node->placement == ON_HOST || !node_is_integer(node))
        return NULL;
    int first = b->graph->nodes.count;
    struct value *result = node->op == OP_POOL ? float_pool(b, node) : centered_product(b, node);
    for (int i = first; i < b->graph->nodes.count; i++) {
        struct node *made = b->graph->nodes.items[i];
        if (made->op != OP_CHECK)
            made->placement = made->outputs[0]->placement = node->placement;
    }
    result->split = node->outputs[0]->split;
    return result;
}

void center_bytes(struct graph *graph)
{
    rewrite_graph(graph, center_node, NULL);
}
