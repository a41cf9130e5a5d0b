// What placing a node depends on but the node does not show: which values are sequences, and where each value
// is wanted. A loop hands both round from its results to its inputs, so the sweeps repeat until they settle.
#include "compiler/passes/place/placer.h"
#include "kernels/builtin/boxes.h"

static void note_boxes(struct placer *placer, const struct value *value, bool is_boxes)
{
    struct value_facts *facts = &placer->facts[value->id];
    placer->learned |= is_boxes && !facts->is_boxes;
    facts->is_boxes |= is_boxes;
}

static void pass_boxes(struct placer *placer, const struct value *from, const struct value *to)
{
    note_boxes(placer, to, placer->facts[from->id].is_boxes && to->type == from->type);
}

static void find_boxes(struct placer *placer, const struct graph *graph);

static void find_boxes_within(struct placer *placer, const struct node *node)
{
    const struct control_attributes *control = &node->attributes.control;
    for (int i = 0; i < control->graph_count; i++) {
        const struct graph *graph = control->graphs[i];
        for (int j = 0; j < graph->inputs.count; j++)
            pass_boxes(placer, node_graph_operands(node, i)[j], graph->inputs.items[j].value);
        find_boxes(placer, graph);
        for (int j = 0; j < control->carried_count; j++)
            pass_boxes(placer, graph->outputs.items[j].value, graph->inputs.items[1 + j].value);
        for (int j = 0; j < node->output_count; j++)
            pass_boxes(placer, graph->outputs.items[j].value, node->outputs[j]);
    }
}

static void find_boxes(struct placer *placer, const struct graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++)
        note_boxes(placer, graph->inputs.items[i].value, graph->inputs.items[i].kind != INGOT_KIND_TENSOR);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        const struct builtin_kernel *kernel = node->op == OP_BUILTIN ? node->attributes.builtin.kernel : NULL;
        if (kernel == &box_kernel || kernel == &split_kernel)
            note_boxes(placer, node->outputs[0], true);
        for (int j = 0; j < node->input_count && node_is_fusable(node); j++)
            pass_boxes(placer, node->inputs[j], node->outputs[0]);
        if (node_graph_count(node))
            find_boxes_within(placer, node);
    }
}

static void add_needs(struct placer *placer, const struct value *value, unsigned needs)
{
    struct value_facts *facts = &placer->facts[value->id];
    placer->learned |= (needs & ~facts->needs) != 0;
    facts->needs |= needs;
}

static void pass_needs(struct placer *placer, const struct value *reader, const struct value *read)
{
    add_needs(placer, read, placer->facts[reader->id].needs);
}

static void sweep_needs(struct placer *placer, int device, const struct graph *graph);

static void sweep_needs_within(struct placer *placer, int device, const struct node *node)
{
    const struct control_attributes *control = &node->attributes.control;
    add_needs(placer, node->inputs[0], NEED_HOST | NEED_CONTROL);
    for (int i = 0; i < control->graph_count; i++) {
        const struct graph *graph = control->graphs[i];
        for (int j = 0; j < node->output_count; j++)
            pass_needs(placer, node->outputs[j], graph->outputs.items[j].value);
        for (int j = node->output_count; j < graph->outputs.count; j++)
            add_needs(placer, graph->outputs.items[j].value, NEED_HOST | NEED_CONTROL);
        for (int j = 0; j < control->carried_count; j++)
            pass_needs(placer, graph->inputs.items[1 + j].value, graph->outputs.items[j].value);
        sweep_needs(placer, device_within(placer->module, device, node), graph);
        for (int j = node->op == OP_LOOP; j < graph->inputs.count; j++) // but for the trip count
            pass_needs(placer, graph->inputs.items[j].value, node_graph_operands(node, i)[j]);
    }
}

static void sweep_needs(struct placer *placer, int device, const struct graph *graph)
{
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const struct node *node = graph->nodes.items[i];
        if (node_graph_count(node)) {
            sweep_needs_within(placer, device, node);
            continue;
        }
        unsigned needs = node->input_count ? needs_of_operands(placer, device, node) : 0;
        for (int j = 0; j < node->input_count; j++)
            add_needs(placer, node->inputs[j], needs);
    }
}

void find_needs(struct placer *placer, const struct graph *graph)
{
    do {
        placer->learned = false;
        find_boxes(placer, graph);
    } while (placer->learned);
    for (int i = 0; i < graph->outputs.count; i++)
        add_needs(placer, graph->outputs.items[i].value, NEED_OUTPUT);
    do {
        placer->learned = false;
        sweep_needs(placer, placer->module->placing.device, graph);
    } while (placer->learned);
}
