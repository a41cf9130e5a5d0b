// Computes, once, the large values that follow from constants. The builder has folded the small ones.
#include "compiler/ir/index.h"
#include "compiler/passes/common/decoded.h"
#include "compiler/passes/common/rewrite.h"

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

static bool is_foldable(const struct node *node)
{
    return node_is_fusable(node) && node->outputs[0]->foldable;
}

static void rule_out_growth(const struct node *node)
{
    struct value *result = node->outputs[0];
    for (int i = 0; i < node->input_count; i++)
        result->foldable &= node->inputs[i]->foldable;
    if (result->foldable && !node_is_strided_view(node))
        result->foldable = !grows_too_much(node);
}

static struct value *fold_node(struct builder *b, struct node *node, void *wanted)
{
    if (!is_foldable(node) || !((const bool *)wanted)[node->outputs[0]->number])
        return NULL;
    return ir_fold(b, node->outputs[0]);
}

// Only what the rest of the graph reads is kept, and not the steps towards it. A strided view needs no copy:
// packing and kernels read through it. What a GPU could decode waits for placement.
void fold_constants(struct graph *graph)
{
    bool has_gpu = graph->module->placing.placements.count > 0;
    bool *wanted = NEW_ARRAY(graph->module->pass_arena, bool, graph_number_values(graph));
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        if (is_foldable(node))
            rule_out_growth(node);
        for (int j = 0; j < node->input_count && !is_foldable(node); j++)
            if (node->inputs[j]->foldable && !(has_gpu && node_can_decode(node, j)))
                wanted[value_base(node->inputs[j])->number] = true;
    }
    for (int i = 0; i < graph->outputs.count; i++)
        wanted[value_base(graph->outputs.items[i].value)->number] = true;
    rewrite_graph(graph, fold_node, wanted);
}
