// Computes, once, the large values that follow from constants. The builder has folded the small ones.
#include "ir/index.h"
#include "passes/rewrite.h"

// A result this much larger than what it is made from, such as a mask, is cheaper to compute than to keep.
enum { MAX_GROWTH = 16, ALWAYS_FOLDED = 1 << 20 };

static bool grows_too_much(const struct node *node)
{
    int64_t read = 0;
    for (int i = 0; i < node->input_count; i++)
        read += shape_fixed_count(&value_base(node->inputs[i])->shape);
    int64_t written = shape_fixed_count(&node->outputs[0]->shape);
    return written > ALWAYS_FOLDED && written / MAX_GROWTH > read;
}

static struct value *fold_node(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (!node_is_fusable(node) || !node->outputs[0]->foldable)
        return NULL;
    struct value *result = node->outputs[0];
    for (int i = 0; i < node->input_count; i++)
        result->foldable &= node->inputs[i]->foldable;
    // A strided view needs no copy: packing and kernels read through it.
    if (!result->foldable || node_is_strided_view(node))
        return NULL;
    struct value *constant = grows_too_much(node) ? NULL : fold_value(b, result);
    result->foldable = constant != NULL;
    return constant;
}

void fold_constants(struct graph *graph)
{
    rewrite_graph(graph, fold_node, NULL);
}
