// Merges matmuls of one operand by constant weights, such as attention's Q, K and V, into one wide product.
// The weights are not copied: the node lists them, and packing lays them side by side.
#include "compiler/ir/index.h"
#include "compiler/passes/common/affine.h"
#include "compiler/passes/common/rewrite.h"
#include "compiler/passes/place/placer.h"

enum {
    MAX_SIBLINGS = 8,
    COLUMN_STEP = 64 // of a sibling, which keeps the rows of its result aligned
};

struct siblings {
    int count;
    const struct value *results[MAX_SIBLINGS];
    struct affine affines[MAX_SIBLINGS];
    struct value *merged;
};

struct merger {
    int *view_uses;             // by value number
    struct siblings **groups;   // by the number of the shared operand
    struct siblings **group_of; // by the number of a result
};

static const struct dim *columns_of(const struct node *matmul)
{
    return matmul->inputs[1]->shape.dims[1];
}

// Only a result that is read through views has no epilogue to lose.
static void add_sibling(struct merger *merger, struct module *module, const struct value *result)
{
    struct affine affine = as_affine(result);
    struct strided view;
    module_clear_scratch(module);
    if (!affine.heavy || affine.heavy->op != OP_MATMUL || node_pin(module, affine.heavy) != NONE ||
        merger->view_uses[result->number] != result->use_count ||
        dim_value(columns_of(affine.heavy)) % COLUMN_STEP != 0 ||
        !value_as_strided(module, affine.heavy->inputs[1], &affine.heavy->inputs[1]->shape, &view))
        return;
    struct siblings **group = &merger->groups[affine.heavy->inputs[0]->number];
    *group = *group ? *group : NEW(module->pass_arena, struct siblings);
    const struct node *first = (*group)->count ? (*group)->affines[0].heavy : affine.heavy;
    if ((*group)->count < MAX_SIBLINGS && first->inputs[1]->type == affine.heavy->inputs[1]->type) {
        (*group)->results[(*group)->count] = result;
        (*group)->affines[(*group)->count++] = affine;
        merger->group_of[result->number] = *group;
    }
}

static struct value *per_column(struct builder *b, struct value *constant, const struct node *matmul,
                                double absent)
{
    constant = constant ? constant : ir_number(b, INGOT_FLOAT32, absent);
    constant = ir_reshape(b, constant, &(struct shape){1, {shape_count(b->module, &constant->shape)}});
    return ir_broadcast(b, constant, &(struct shape){1, {columns_of(matmul)}});
}

// A view of weights may stand later in the graph than the first sibling, so the merged node gets its own.
static struct value *repeat_views(struct builder *b, struct value *weights)
{
    if (!weights->producer)
        return weights;
    struct value *input = repeat_views(b, weights->producer->inputs[0]);
    return node_repeat(b, weights->producer, 1, &input);
}

static struct value *merge(struct builder *b, const struct siblings *group, struct value *operand)
{
    struct value *inputs[2 + MAX_SIBLINGS] = {operand};
    struct value *scales[MAX_SIBLINGS];
    struct value *biases[MAX_SIBLINGS];
    for (int i = 0; i < group->count; i++) {
        const struct node *matmul = group->affines[i].heavy;
        b->origin =
            origin_union(b->module, b->origin,
                         origin_union(b->module, matmul->origin, group->results[i]->producer->origin));
        inputs[i ? 2 + i : 1] = repeat_views(b, matmul->inputs[1]);
        scales[i] = per_column(b, matmul->input_count > 2 ? matmul->inputs[2] : NULL, matmul, 1);
        biases[i] = per_column(b, group->affines[i].bias, matmul, 0);
    }
    inputs[2] = ir_fold(b, ir_concat(b, scales, group->count, 0));
    struct value *bias = ir_fold(b, ir_concat(b, biases, group->count, 0));
    if (!inputs[2] || !bias)
        return NULL;
    return ir_add(b, node_repeat(b, group->affines[0].heavy, 2 + group->count, inputs), bias);
}

static struct value *take_part(struct builder *b, struct node *node, void *state)
{
    const struct merger *merger = state;
    struct siblings *group = node->output_count == 1 ? merger->group_of[node->outputs[0]->number] : NULL;
    if (!group || group->count < 2)
        return NULL;
    if (node->outputs[0] == group->results[0])
        group->merged = merge(b, group, group->affines[0].heavy->inputs[0]);
    const struct dim *start = ir_dim(b, 0);
    int place = 0;
    for (; group->results[place] != node->outputs[0]; place++)
        start = dim_add(start, columns_of(group->affines[place].heavy));
    if (!group->merged)
        return NULL;
    return ir_slice(b, group->merged, group->merged->shape.rank - 1, start,
                    columns_of(group->affines[place].heavy), ir_dim(b, 1));
}

void merge_matmuls(struct graph *graph)
{
    struct module *module = graph->module;
    int count = graph_number_values(graph);
    struct merger merger = {.view_uses = NEW_ARRAY(module->pass_arena, int, count),
                            .groups = NEW_ARRAY(module->pass_arena, struct siblings *, count),
                            .group_of = NEW_ARRAY(module->pass_arena, struct siblings *, count)};
    graph_count_uses(graph);
    for (int i = 0; i < graph->nodes.count; i++)
        if (node_is_strided_view(graph->nodes.items[i]))
            merger.view_uses[graph->nodes.items[i]->inputs[0]->number]++;
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->output_count == 1)
            add_sibling(&merger, module, graph->nodes.items[i]->outputs[0]);
    rewrite_graph(graph, take_part, &merger);
}
