// Holds float16 and bfloat16 intermediates as float32. They are rounded only by a cast and at the outputs.
#include "compiler/passes/common/rewrite.h"
#include "kernels/builtin/numeric.h"

struct widening {
    struct map widened; // by a value's id
    struct map caches;  // the nodes that update one, by id
};

// An output that is an input with a part written anew stays narrow, so that it can be updated in place.
static void note_cache(const struct graph *graph, const struct value *output, struct widening *widening)
{
    struct node *node = output->producer;
    if (value_made_by(output, OP_CAST) && node->attributes.need_not_round) // and so is not the model's own
        node = node->inputs[0]->producer;
    if (!type_is_half(output->type) || !node || !node_is_update(node) || graph->nested)
        return;
    struct value *past = node->inputs[0];
    if (past->type == INGOT_FLOAT32 && value_made_by(past, OP_CAST)) // an operator has widened it
        past = past->producer->inputs[0];
    if (!past->producer && !value_is_constant(past) && past->type == output->type) {
        node->inputs[0] = past;
        map_put_id(graph->module->pass_arena, &widening->caches, node->id, node);
    }
}

static void keep_narrow(struct builder *b, struct node *update)
{
    update->outputs[0]->type = update->inputs[0]->type;
    for (int i = 1; i < update->input_count; i++)
        if (type_is_float(update->inputs[i]->type))
            update->inputs[i] = ir_cast(b, update->inputs[i], update->inputs[0]->type);
}

// What is still narrow when its reader is reached is an input, a constant, a cache, a cast or a bit cast.
static struct value *widen_node(struct builder *b, struct node *node, void *state)
{
    struct widening *widening = state;
    if (map_get_id(&widening->caches, node->id)) {
        keep_narrow(b, node);
        return NULL;
    }
    // Widening would make a signalling NaN quiet.
    if (node->op == OP_BUILTIN && node->attributes.builtin.kernel == &bit_cast_kernel)
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        struct value *input = node->inputs[i];
        if (!type_is_half(input->type))
            continue;
        node->inputs[i] = map_get_id(&widening->widened, input->id);
        if (!node->inputs[i]) {
            node->inputs[i] = ir_cast(b, input, INGOT_FLOAT32);
            map_put_id(b->module->pass_arena, &widening->widened, input->id, node->inputs[i]);
        }
    }
    bool rounds = node->op == OP_CAST && !node->attributes.need_not_round;
    for (int i = 0; i < node->output_count && !rounds; i++) {
        if (type_is_half(node->outputs[i]->type)) {
            node->outputs[i]->type = INGOT_FLOAT32;
            node->outputs[i]->folded = NULL;
        }
    }
    return node->op == OP_CAST && node->inputs[0]->type == node->outputs[0]->type ? node->inputs[0] : NULL;
}

// What enters and leaves a nested graph is an intermediate too.
static ingot_type port_type(const struct graph *graph, ingot_type type)
{
    return graph->nested && type_is_half(type) ? INGOT_FLOAT32 : type;
}

void widen_halves(struct graph *graph)
{
    ingot_type *types = NEW_ARRAY(graph->module->pass_arena, ingot_type, graph->outputs.count);
    struct widening widening = {0};
    for (int i = 0; i < graph->outputs.count; i++) {
        types[i] = port_type(graph, graph->outputs.items[i].value->type);
        note_cache(graph, graph->outputs.items[i].value, &widening);
    }
    for (int i = 0; i < graph->inputs.count; i++)
        graph->inputs.items[i].value->type = port_type(graph, graph->inputs.items[i].value->type);
    rewrite_graph(graph, widen_node, &widening);
    for (int i = 0; i < graph->outputs.count; i++) {
        struct value **output = &graph->outputs.items[i].value;
        struct builder builder = builder_for(graph, *output);
        *output = ir_cast(&builder, *output, types[i]);
    }
}
