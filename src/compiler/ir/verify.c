// The verifier: what every pass may assume of a graph, and must leave true.
#include "compiler/ir/graph.h"

struct verifier {
    const struct graph *graph;
    const char *after;
    const struct node *node;
    const struct graph **homes; // by value id: the graph that has defined it
};

static void expect(const struct verifier *verifier, bool holds, const char *what)
{
    if (holds)
        return;
    const struct node *node = verifier->node;
    throw_error(INGOT_INTERNAL, "after %s, %s (%s %d)", verifier->after, what,
                node ? op_info(node->op)->name : "port", node ? node->id : 0);
}

static void verify_use(const struct verifier *verifier, const struct value *value)
{
    expect(verifier, value_is_constant(value) || verifier->homes[value->id] == verifier->graph,
           "a value is read before it is made");
}

static void verify_definition(const struct verifier *verifier, const struct value *value)
{
    expect(verifier, !verifier->homes[value->id], "a value is made twice");
    expect(verifier, value->producer == verifier->node && !value_is_constant(value),
           "a value names the wrong producer");
    expect(verifier, type_size(value->type) > 0, "a value has no type");
    for (int i = 0; i < value->shape.rank; i++)
        expect(verifier, !value->shape.dims[i]->varies && value->shape.dims[i]->high >= 0,
               "a shape holds what is no size");
    verifier->homes[value->id] = verifier->graph;
}

static void verify_operands(const struct verifier *verifier, const struct node *node)
{
    enum op_class class = op_info(node->op)->class;
    if (class > CLASS_HEAVY)
        return;
    expect(verifier, node->output_count == 1, "a node has the wrong number of results");
    const struct value *result = node->outputs[0];
    if (class != CLASS_SCALAR) {
        expect(verifier,
               node->input_count > 0 && (node->inputs[0]->type == result->type || node_is_integer(node)),
               "a node changes its operand's type");
        return;
    }
    if ((int)node->op < SCALAR_OP_COUNT)
        expect(verifier, node->input_count == scalar_ops[node->op].operand_count,
               "a node has the wrong number of operands");
    for (int i = 0; i < node->input_count; i++) {
        expect(verifier, node->inputs[i]->shape.rank <= result->shape.rank, "an operand outranks its result");
        bool is_condition = (node->op == OP_SELECT || node->op == OP_GUARD) && i == 0;
        ingot_type type = is_condition ? INGOT_BOOL : node->inputs[node->input_count - 1]->type;
        bool converts = node->op == OP_QUANTIZE || node->op == OP_DEQUANTIZE;
        expect(verifier, converts || node->inputs[i]->type == type, "operands differ in type");
    }
}

static void verify_placement(const struct verifier *verifier, const struct node *node)
{
    if (node->op == OP_TRANSFER)
        expect(verifier, (node->inputs[0]->placement == ON_HOST) != (node->placement == ON_HOST),
               "a transfer does not join the host and a device");
    for (int i = 0; i < node->input_count && op_info(node->op)->class <= CLASS_HEAVY; i++)
        expect(verifier, value_is_constant(node->inputs[i]) || node->inputs[i]->placement == node->placement,
               "a node reads what is at another placement");
}

static void verify_graph(struct verifier verifier);

static void verify_nested(const struct verifier *verifier, const struct node *node)
{
    for (int i = 0; i < node_graph_count(node); i++) {
        const struct graph *graph = node->attributes.control.graphs[i];
        struct value *const *operands = node_graph_operands(node, i);
        expect(verifier,
               operands + graph->inputs.count <= node->inputs + node->input_count &&
                   graph->outputs.count >= node->output_count,
               "a nested graph has the wrong number of ports");
        verify_graph((struct verifier){graph, verifier->after, NULL, verifier->homes});
        for (int j = 0; j < graph->inputs.count; j++)
            expect(verifier, graph->inputs.items[j].value->type == operands[j]->type,
                   "a nested graph takes the wrong type");
        for (int j = 0; j < node->output_count; j++)
            expect(verifier, graph->outputs.items[j].value->type == node->outputs[j]->type,
                   "a nested graph gives the wrong type");
    }
}

static void verify_graph(struct verifier verifier)
{
    const struct graph *graph = verifier.graph;
    for (int i = 0; i < graph->inputs.count; i++)
        verify_definition(&verifier, graph->inputs.items[i].value);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = verifier.node = graph->nodes.items[i];
        for (int j = 0; j < node->input_count; j++)
            verify_use(&verifier, node->inputs[j]);
        for (int j = 0; j < node->output_count; j++)
            verify_definition(&verifier, node->outputs[j]);
        verify_operands(&verifier, node);
        verify_placement(&verifier, node);
        verify_nested(&verifier, node);
    }
    verifier.node = NULL;
    for (int i = 0; i < graph->outputs.count; i++)
        verify_use(&verifier, graph->outputs.items[i].value);
}

void graph_verify(const struct graph *graph, const char *after)
{
    struct module *module = graph->module;
    verify_graph((struct verifier){graph, after, NULL,
                                   NEW_ARRAY(module->pass_arena, const struct graph *, module->value_count)});
}
