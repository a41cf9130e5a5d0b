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
    int *view_uses;              // by value number
    struct siblings **families;  // by the number of the shared operand
    struct siblings **family_of; // by the number of a result
};

static const struct dim *columns_of(const struct node *matmul)
{
    return matmul->inputs[1]->shape.dims[1];
}

// Only a result that is read through views has no epilogue to lose.
static void enrol(struct merger *merger, struct module *module, const struct value *result)
{
    struct affine affine = as_affine(result);
    struct strided view;
    module_clear_scratch(module);
    if (!affine.heavy || affine.heavy->op != OP_MATMUL || node_pin(module, affine.heavy) != NONE ||
        merger->view_uses[result->number] != result->use_count ||
        dim_value(columns_of(affine.heavy)) % COLUMN_STEP != 0 ||
        !value_as_strided(module, affine.heavy->inputs[1], &affine.heavy->inputs[1]->shape, &view))
        return;
    struct siblings **family = &merger->families[affine.heavy->inputs[0]->number];
    *family = *family ? *family : NEW(module->pass_arena, struct siblings);
    if ((*family)->count < MAX_SIBLINGS) {
        (*family)->results[(*family)->count] = result;
        (*family)->affines[(*family)->count++] = affine;
        merger->family_of[result->number] = *family;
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

static struct value *merge(struct builder *b, const struct siblings *family, struct value *operand)
{
    struct value *inputs[2 + MAX_SIBLINGS] = {operand};
    struct value *scales[MAX_SIBLINGS];
    struct value *biases[MAX_SIBLINGS];
    for (int i = 0; i < family->count; i++) {
        const struct node *matmul = family->affines[i].heavy;
        b->origin =
            origin_union(b->module, b->origin,
                         origin_union(b->module, matmul->origin, family->results[i]->producer->origin));
        inputs[i ? 2 + i : 1] = repeat_views(b, matmul->inputs[1]);
        scales[i] = per_column(b, matmul->input_count > 2 ? matmul->inputs[2] : NULL, matmul, 1);
        biases[i] = per_column(b, family->affines[i].bias, matmul, 0);
    }
    inputs[2] = ir_fold(b, ir_concat(b, scales, family->count, 0));
    struct value *bias = ir_fold(b, ir_concat(b, biases, family->count, 0));
    if (!inputs[2] || !bias)
        return NULL;
    return ir_add(b, node_repeat(b, family->affines[0].heavy, 2 + family->count, inputs), bias);
}

static struct value *take_part(struct builder *b, struct node *node, void *state)
{
    const struct merger *merger = state;
    struct siblings *family = node->output_count == 1 ? merger->family_of[node->outputs[0]->number] : NULL;
    if (!family || family->count < 2)
        return NULL;
    if (node->outputs[0] == family->results[0])
        family->merged = merge(b, family, family->affines[0].heavy->inputs[0]);
    const struct dim *start = ir_dim(b, 0);
    int place = 0;
    for (; family->results[place] != node->outputs[0]; place++)
        start = dim_add(start, columns_of(family->affines[place].heavy));
    if (!family->merged)
        return NULL;
    return ir_slice(b, family->merged, family->merged->shape.rank - 1, start,
                    columns_of(family->affines[place].heavy), ir_dim(b, 1));
}

void merge_matmuls(struct graph *graph)
{
    struct module *module = graph->module;
    int count = graph_number_values(graph);
    struct merger merger = {.view_uses = NEW_ARRAY(module->pass_arena, int, count),
                            .families = NEW_ARRAY(module->pass_arena, struct siblings *, count),
                            .family_of = NEW_ARRAY(module->pass_arena, struct siblings *, count)};
    graph_count_uses(graph);
    for (int i = 0; i < graph->nodes.count; i++)
        if (node_is_strided_view(graph->nodes.items[i]))
            merger.view_uses[graph->nodes.items[i]->inputs[0]->number]++;
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->output_count == 1)
            enrol(&merger, module, graph->nodes.items[i]->outputs[0]);
    rewrite_graph(graph, take_part, &merger);
}
