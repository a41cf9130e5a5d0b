// Has matmuls and gathers read float16 and bfloat16 as they are stored, so that no float32 copy is made of
// weights, a table or a cache.
#include "compiler/ir/index.h"
#include "compiler/passes/common/rewrite.h"

// The same views of the halves that x was widened from, or NULL.
static struct value *halves_behind(struct builder *b, const struct value *x, int views)
{
    const struct node *node = x->producer;
    if (node && node_is_strided_view(node) && views < MAX_VIEW_CHAIN) {
        struct value *input = halves_behind(b, node->inputs[0], views + 1);
        return input ? node_repeat(b, node, 1, &input) : NULL;
    }
    struct value *halves = node && node->op == OP_CAST && x->type == INGOT_FLOAT32 ? node->inputs[0] : NULL;
    if (!halves || !type_is_half(halves->type))
        return NULL;
    // A value that is only rounded stays float32, since an epilogue can store no other type.
    return halves->foldable || !value_made_by(halves, OP_CAST) ? halves : NULL;
}

static struct value *gather_halves(struct builder *b, const struct node *gather)
{
    struct value *table = gather->outputs[0]->foldable ? NULL : halves_behind(b, gather->inputs[0], 0);
    if (!table)
        return NULL;
    struct node *narrow = node_copy(b, gather, gather->input_count, gather->inputs);
    narrow->inputs[0] = table;
    return ir_cast(b, node_finish(b, narrow), INGOT_FLOAT32);
}

static struct value *read_operand(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (node->op == OP_GATHER)
        return gather_halves(b, node);
    // A lower precision makes its own narrow weights, from floats.
    if (node->op != OP_MATMUL || (node->inputs[1]->foldable && b->module->precision != INGOT_PRECISION_EXACT))
        return NULL;
    struct value *right = halves_behind(b, node->inputs[1], 0);
    return right ? node_repeat(b, node, 2, (struct value *[]){node->inputs[0], right}) : NULL;
}

void read_halves(struct graph *graph)
{
    rewrite_graph(graph, read_operand, NULL);
}
