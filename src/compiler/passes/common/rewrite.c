// Sweeps a graph, replacing nodes.
#include "compiler/passes/common/rewrite.h"

// How far back a replacement looks for nodes that it has made unneeded. The rest wait for the sweep's end.
enum { RELEASE_DEPTH = 12 };

static struct value *current(struct value *value)
{
    while (value->replacement)
        value = value->replacement;
    return value;
}

static const struct origin *release_inputs(struct module *module, const struct node *node, int depth)
{
    const struct origin *origin = node->origin;
    for (int i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        if (--node->inputs[i]->use_count == 0 && depth > 0 && input->producer &&
            input->producer->output_count == 1)
            origin = origin_union(module, origin, release_inputs(module, input->producer, depth - 1));
    }
    return origin;
}

static void replace(struct builder *b, const struct node *node, struct value *replacement, int first_new)
{
    struct value *old = node->outputs[0];
    replacement = ir_broadcast(b, replacement, &old->shape);
    if (replacement->type != old->type)
        throw_error(INGOT_INTERNAL, "a rewrite of %s changed its type", op_info(node->op)->name);
    old->replacement = replacement;
    replacement->use_count += old->use_count;
    if (old->name &&
        (!replacement->name || (replacement->producer && replacement->producer->position >= first_new)))
        replacement->name = old->name;

    const struct origin *origin =
        origin_union(b->module, release_inputs(b->module, node, RELEASE_DEPTH), b->origin);
    for (int i = first_new; i < b->graph->nodes.count; i++)
        b->graph->nodes.items[i]->origin = origin;
    struct node *heir = replacement->producer;
    if (heir && heir->position < first_new)
        heir->origin = origin_union(b->module, heir->origin, origin);
}

bool rewrite_graph(struct graph *graph, node_rewriter *rewrite, void *state)
{
    graph_count_uses(graph);
    struct node **nodes = LIST_COPY(graph->module->pass_arena, graph->nodes);
    int count = graph->nodes.count;
    graph->nodes.count = 0;

    bool changed = false;
    struct builder builder = {.module = graph->module, .graph = graph};
    for (int i = 0; i < count; i++) {
        struct node *node = nodes[i];
        for (int j = 0; j < node->input_count; j++)
            node->inputs[j] = current(node->inputs[j]);
        int first_new = graph->nodes.count;
        builder.origin = node->origin;
        struct value *replacement = rewrite(&builder, node, state);
        if (replacement) {
            replace(&builder, node, replacement, first_new);
            changed = true;
        } else {
            node->position = graph->nodes.count;
            LIST_PUSH(graph->module->arena, &graph->nodes, node);
        }
        module_clear_scratch(graph->module);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].value = current(graph->outputs.items[i].value);
    remove_dead_code(graph);
    return changed;
}
