// Holds float16 and bfloat16 intermediates as float32. They are rounded only by a cast and at the outputs.
#include "compiler/passes/common/rewrite.h"
#include "kernels/builtin/numeric.h"

static bool is_half(ingot_type type)
{
    return type == INGOT_FLOAT16 || type == INGOT_BFLOAT16;
}

// What is still narrow when its reader is reached is an input, a constant, a cast or a bit cast.
static struct value *widen_node(struct builder *b, struct node *node, void *widened)
{
    // Widening would make a signalling NaN quiet.
    if (node->op == OP_BUILTIN && node->attributes.builtin.kernel == &bit_cast_kernel)
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        struct value *input = node->inputs[i];
        if (!is_half(input->type))
            continue;
        node->inputs[i] = map_get_id(widened, input->id);
        if (!node->inputs[i]) {
            node->inputs[i] = ir_cast(b, input, INGOT_FLOAT32);
            map_put_id(b->module->pass_arena, widened, input->id, node->inputs[i]);
        }
    }
    for (int i = 0; i < node->output_count && node->op != OP_CAST; i++) {
        if (is_half(node->outputs[i]->type)) {
            node->outputs[i]->type = INGOT_FLOAT32;
            node->outputs[i]->folded = NULL;
        }
    }
    return NULL;
}

// What enters and leaves a nested graph is an intermediate too.
static ingot_type port_type(const struct graph *graph, ingot_type type)
{
    return graph->nested && is_half(type) ? INGOT_FLOAT32 : type;
}

void widen_halves(struct graph *graph)
{
    ingot_type *types = NEW_ARRAY(graph->module->pass_arena, ingot_type, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++)
        types[i] = port_type(graph, graph->outputs.items[i].value->type);
    for (int i = 0; i < graph->inputs.count; i++)
        graph->inputs.items[i].value->type = port_type(graph, graph->inputs.items[i].value->type);
    rewrite_graph(graph, widen_node, &(struct map){0});
    for (int i = 0; i < graph->outputs.count; i++) {
        struct value **output = &graph->outputs.items[i].value;
        struct builder builder = builder_for(graph, *output);
        *output = ir_cast(&builder, *output, types[i]);
    }
}
