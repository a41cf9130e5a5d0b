// Placement: chooses where each node runs, and adds a transfer wherever a value is wanted at a placement
// that does not have it yet. The model's inputs and outputs are on the host.
#include "compiler/passes/common/decoded.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/place/placer.h"

// A longer chain of views of a constant is placed like any other node.
enum { MAX_RECOMPUTED = 32 };

// A graph while it is placed.
struct scope {
    struct placer *placer;
    struct graph *graph;
    int device;          // that was asked for
    struct scope *outer; // or NULL
    struct map captured; // the id of an input -> the value of the outer graph that it stands for
    struct map copies;   // a value's id and a placement -> the same elements there
};

static struct value *fetch(struct scope *scope, struct value *value, int placement);

// Devices exchange data only with the host.
static struct value *transfer(struct scope *scope, struct value *value, int placement)
{
    struct builder b = builder_for(scope->graph, value);
    struct value *copy =
        append_copy(&b, OP_TRANSFER, placement == ON_HOST ? value : fetch(scope, value, ON_HOST));
    copy->stored = "a transfer writes it";
    return place_like(copy, value, placement);
}

static struct value *recompute(struct scope *scope, const struct value *value, int placement)
{
    const struct node *original = value->producer;
    struct value *operand = original->input_count ? fetch(scope, original->inputs[0], placement) : NULL;
    struct builder b = builder_for(scope->graph, value);
    struct node *node = node_copy(&b, original, original->input_count, &operand);
    node->outputs[0]->foldable = value->foldable;
    node->why_there = placement == ON_HOST ? "it follows from sizes and constants alone" : NULL;
    node_append(&b, node);
    return place_like(node->outputs[0], value, placement);
}

// What a loop reads from outside is moved before the loop, and not in each iteration.
static struct value *capture(struct scope *scope, const struct value *value, struct value *outer,
                             int placement)
{
    struct graph *graph = scope->graph;
    struct value *input = append_input(graph, value->name, value->type, &value->shape);
    graph->inputs.items[graph->inputs.count - 1].placement = placement;
    LIST_PUSH(graph->module->arena, &graph->captures, fetch(scope->outer, outer, placement));
    return place_like(input, value, placement);
}

// The value at that placement. Each placement holds its own copy of a constant.
static struct value *fetch(struct scope *scope, struct value *value, int placement)
{
    if (value_is_constant(value))
        return value;
    struct value *outer = scope->outer ? map_get_id(&scope->captured, value->id) : NULL;
    bool is_recomputed = scope->placer->facts[value->id].recomputed;
    if (value->placement == placement && !is_recomputed && !outer)
        return value;
    int key[] = {value->id, placement};
    struct value *copy = map_get(&scope->copies, key, sizeof key);
    if (copy)
        return copy;
    copy = outer           ? capture(scope, value, outer, placement)
           : is_recomputed ? recompute(scope, value, placement)
                           : transfer(scope, value, placement);
    *map_slot(scope->graph->module->pass_arena, &scope->copies, key, sizeof key) = copy;
    return copy;
}

// Dims, positions and views of constants cost nothing, so they wait until a reader says where it wants them.
static bool defer_to_readers(struct placer *placer, const struct node *node)
{
    if (node->op != OP_DIMS && node->op != OP_IOTA && !node_is_strided_view(node))
        return false;
    int depth = node->input_count ? placer->facts[node->inputs[0]->id].recomputed : 0;
    bool is_recomputed = !node->input_count || value_is_constant(node->inputs[0]) ||
                         (depth > 0 && depth < MAX_RECOMPUTED && node->inputs[0]->producer);
    placer->facts[node->outputs[0]->id].recomputed = is_recomputed ? depth + 1 : 0;
    return is_recomputed;
}

static void place_result(struct placer *placer, struct value *result, int placement)
{
    result->placement = placement;
    placer->facts[result->id].from_host = placement == ON_HOST;
}

// Weights are decoded only by a reader on the GPU that holds them. For any other they are widened at load.
static struct value *operand_of(const struct scope *scope, const struct node *node, int input)
{
    struct value *operand = node->inputs[input];
    bool is_there = node->placement != ON_HOST && operand->placement == node->placement;
    if (is_there || !node_can_decode(node, input))
        return operand;
    struct builder b = builder_for(scope->graph, operand);
    return ir_fold(&b, operand) ?: operand;
}

static void place_node(struct scope *scope, struct node *node)
{
    node->placement = choose_placement(scope->placer, scope->device, node, &node->why_there);
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = fetch(scope, operand_of(scope, node, i), operand_placement(node, i));
    for (int i = 0; i < node->output_count; i++)
        place_result(scope->placer, node->outputs[i], node->placement);
}

static void place_control(struct scope *scope, struct node *node);

static void place_nodes(struct scope *scope)
{
    struct graph *graph = scope->graph;
    __auto_type nodes = graph->nodes;
    graph->nodes = (__typeof__(graph->nodes)){0};
    for (int i = 0; i < nodes.count; i++) {
        struct node *node = nodes.items[i];
        if (defer_to_readers(scope->placer, node))
            continue;
        if (node_graph_count(node))
            place_control(scope, node);
        else if (node->op != OP_CHECK)
            place_node(scope, node);
        node_append(&(struct builder){.module = graph->module, .graph = graph}, node);
        module_clear_scratch(graph->module);
    }
}

static void place_output(struct scope *scope, int index, int placement)
{
    struct graph_port *output = &scope->graph->outputs.items[index];
    output->value = fetch(scope, output->value, placement);
    output->placement = placement;
}

// ---- If and loop ----

// For a value that could be kept anywhere between iterations, or after either branch.
static int preferred_placement(const struct scope *scope, const struct value *value)
{
    unsigned needs = scope->placer->facts[value->id].needs;
    bool for_host = needs & NEED_CONTROL || (needs & NEED_HOST && !(needs & NEED_DEVICE));
    return for_host || why_not_at(scope->placer, scope->device, value) ? ON_HOST : scope->device;
}

// Places all of a nested graph but its outputs. `operands` are the node's that stand for its inputs, of which
// the first `own_count` are not captures.
static struct scope enter(struct scope *outer, const struct node *node, struct graph *graph,
                          struct value *const *operands, int own_count)
{
    struct placer *placer = outer->placer;
    struct scope scope = {placer, graph, device_within(placer->module, outer->device, node), .outer = outer};
    for (int i = 0; i < graph->inputs.count; i++) {
        struct graph_port *input = &graph->inputs.items[i];
        struct value *value = input->value;
        if (i >= own_count) {
            map_put_id(placer->module->pass_arena, &scope.captured, value->id, operands[i]);
            value->placement = operands[i]->placement;
            placer->facts[value->id].from_host = placer->facts[operands[i]->id].from_host;
        } else if (i > 0) {
            input->placement = value->placement = preferred_placement(&scope, value);
        }
    }
    graph->inputs.count = own_count;
    graph->captures.count = 0;
    place_nodes(&scope);
    return scope;
}

// A result stays where it is made, unless the branches differ.
static int result_placement(const struct scope *scopes, const struct node *node, int index)
{
    const struct control_attributes *control = &node->attributes.control;
    if (index < control->carried_count)
        return control->graphs[0]->inputs.items[1 + index].placement;
    int found = NONE;
    for (int i = 0; i < control->graph_count; i++) {
        const struct value *value = control->graphs[i]->outputs.items[index].value;
        if (value_is_constant(value) || scopes->placer->facts[value->id].recomputed)
            continue;
        if (found != NONE && found != value->placement)
            return preferred_placement(scopes, node->outputs[index]);
        found = value->placement;
    }
    return found == NONE ? preferred_placement(scopes, node->outputs[index]) : found;
}

// The node itself runs on the host.
static void place_control(struct scope *scope, struct node *node)
{
    const struct control_attributes *control = &node->attributes.control;
    struct arena *arena = scope->graph->module->arena;
    struct scope scopes[2] = {*scope, *scope};
    for (int i = 0, next = node->op == OP_IF; i < control->graph_count; i++) {
        int count = control->graphs[i]->inputs.count;
        scopes[i] = enter(scope, node, control->graphs[i], node->inputs + next,
                          node->op == OP_LOOP ? 1 + control->carried_count : 0);
        next += count;
    }
    for (int j = 0; j < control->graphs[0]->outputs.count; j++) {
        int placement = j < node->output_count ? result_placement(scopes, node, j) : ON_HOST;
        for (int i = 0; i < control->graph_count; i++)
            place_output(&scopes[i], j, placement);
        if (j < node->output_count)
            place_result(scope->placer, node->outputs[j], placement);
    }

    LIST(struct value *) inputs = {0};
    LIST_PUSH(arena, &inputs, fetch(scope, node->inputs[0], ON_HOST));
    for (int j = 0; j < control->carried_count; j++)
        LIST_PUSH(arena, &inputs, fetch(scope, node->inputs[1 + j], node->outputs[j]->placement));
    for (int i = 0; i < control->graph_count; i++)
        for (int j = 0; j < control->graphs[i]->captures.count; j++)
            LIST_PUSH(arena, &inputs, control->graphs[i]->captures.items[j]);
    node->inputs = inputs.items;
    node->input_count = inputs.count;
    node->why_there = "the host steers branches and loops";
}

void place_on_devices(struct graph *graph)
{
    if (graph->nested)
        return;
    struct module *module = graph->module;
    struct placer placer = {module, NEW_ARRAY(module->pass_arena, struct value_facts, module->value_count),
                            false};
    find_needs(&placer, graph);
    struct scope scope = {&placer, graph, .device = module->placing.device};
    place_nodes(&scope);
    for (int i = 0; i < graph->outputs.count; i++)
        place_output(&scope, i, ON_HOST);
    module->placing.is_done = true;
}
