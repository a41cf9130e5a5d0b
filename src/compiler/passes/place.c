// Placement: chooses where each node runs, and adds a transfer wherever a value is wanted at a placement
// that does not have it yet. The model's inputs and outputs are on the host.
#include "compiler/passes/passes.h"
#include "compiler/passes/place/placer.h"

// A longer chain of views of a constant is placed like any other node.
enum { MAX_FLOATING = 32 };

// A graph while it is placed.
struct site {
    struct placer *placer;
    struct graph *graph;
    int device;          // that was asked for
    struct site *outer;  // or NULL
    struct map captured; // the id of an input -> the value of the outer graph that it stands for
    struct map copies;   // a value's id and a placement -> the same elements there
};

static struct value *fetch(struct site *site, struct value *value, int placement);

static struct value *append(struct site *site, struct node *node, const struct value *like, int placement)
{
    struct value *result = node->outputs[0];
    result->name = like->name;
    result->split = like->split;
    node->placement = result->placement = placement;
    node_append(&(struct builder){.module = site->graph->module, .graph = site->graph}, node);
    return result;
}

// Devices exchange data only with the host.
static struct value *transfer(struct site *site, struct value *value, int placement)
{
    struct value *source = placement == ON_HOST ? value : fetch(site, value, ON_HOST);
    struct builder builder = {site->graph->module, site->graph,
                              value->producer ? value->producer->origin : NULL};
    struct node *node = node_create(&builder, OP_TRANSFER, 1, &source, 0, NULL, 1);
    op_info(OP_TRANSFER)->infer(&builder, node);
    node->outputs[0]->stored = "a transfer writes it";
    return append(site, node, value, placement);
}

static struct value *make_again(struct site *site, const struct value *value, int placement)
{
    const struct node *model = value->producer;
    struct value *operand = model->input_count ? fetch(site, model->inputs[0], placement) : NULL;
    struct builder builder = {site->graph->module, site->graph, model->origin};
    struct node *node = node_copy(&builder, model, model->input_count, &operand);
    node->outputs[0]->foldable = value->foldable;
    node->why_there = placement == ON_HOST ? "it follows from sizes and constants alone" : NULL;
    return append(site, node, value, placement);
}

// What a loop reads from outside is moved before the loop, and not in each turn.
static struct value *capture(struct site *site, const struct value *value, struct value *outer, int placement)
{
    struct module *module = site->graph->module;
    struct value *input = value_create(module, value->type, &value->shape);
    input->name = value->name;
    input->split = value->split;
    input->placement = placement;
    LIST_PUSH(module->arena, &site->graph->inputs,
              {.name = value->name, .shape = value->shape, .value = input, .placement = placement});
    LIST_PUSH(module->arena, &site->graph->captures, fetch(site->outer, outer, placement));
    return input;
}

// The value at that placement. Each placement holds its own copy of a constant.
static struct value *fetch(struct site *site, struct value *value, int placement)
{
    struct value *outer = site->outer ? map_get(&site->captured, &value->id, sizeof value->id) : NULL;
    bool floats = site->placer->facts[value->id].floating;
    if (value_is_constant(value) || (value->placement == placement && !floats && !outer))
        return value;
    int key[] = {value->id, placement};
    struct value *copy = map_get(&site->copies, key, sizeof key);
    if (copy)
        return copy;
    copy = outer    ? capture(site, value, outer, placement)
           : floats ? make_again(site, value, placement)
                    : transfer(site, value, placement);
    *map_slot(site->graph->module->pass_arena, &site->copies, key, sizeof key) = copy;
    return copy;
}

// Dims, positions and views of constants cost nothing, so they wait until a reader says where it wants them.
static bool set_floating(struct placer *placer, const struct node *node)
{
    if (node->op != OP_DIMS && node->op != OP_IOTA && !node_is_strided_view(node))
        return false;
    int depth = node->input_count ? placer->facts[node->inputs[0]->id].floating : 0;
    bool floats = !node->input_count || value_is_constant(node->inputs[0]) ||
                  (depth > 0 && depth < MAX_FLOATING && node->inputs[0]->producer);
    placer->facts[node->outputs[0]->id].floating = floats ? depth + 1 : 0;
    return floats;
}

static void place_result(struct placer *placer, struct value *result, int placement)
{
    result->placement = placement;
    placer->facts[result->id].from_host = placement == ON_HOST;
}

static void place_node(struct site *site, struct node *node)
{
    node->placement = choose_placement(site->placer, site->device, node, &node->why_there);
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = fetch(site, node->inputs[i], node->placement);
    for (int i = 0; i < node->output_count; i++)
        place_result(site->placer, node->outputs[i], node->placement);
}

static void place_control(struct site *site, struct node *node);

static void place_nodes(struct site *site)
{
    struct graph *graph = site->graph;
    __auto_type nodes = graph->nodes;
    graph->nodes = (__typeof__(graph->nodes)){0};
    for (int i = 0; i < nodes.count; i++) {
        struct node *node = nodes.items[i];
        if (set_floating(site->placer, node))
            continue;
        if (node_graph_count(node))
            place_control(site, node);
        else if (node->op != OP_CHECK)
            place_node(site, node);
        node_append(&(struct builder){.module = graph->module, .graph = graph}, node);
        module_clear_scratch(graph->module);
    }
}

static void place_output(struct site *site, int index, int placement)
{
    struct graph_port *output = &site->graph->outputs.items[index];
    output->value = fetch(site, output->value, placement);
    output->placement = placement;
}

// ---- If and loop ----

// For a value that could be kept anywhere between turns, or after either branch.
static int resting_place(const struct site *site, const struct value *value)
{
    unsigned needs = site->placer->facts[value->id].needs;
    bool for_host = needs & NEED_STEERING || (needs & NEED_HOST && !(needs & NEED_DEVICE));
    return for_host || why_not_at(site->placer, site->device, value) ? ON_HOST : site->device;
}

// Places all of a nested graph but its outputs. `operands` are the node's that stand for its inputs, of which
// the first `own_count` are not captures.
static struct site enter(struct site *outer, const struct node *node, struct graph *graph,
                         struct value *const *operands, int own_count)
{
    struct placer *placer = outer->placer;
    struct site site = {placer, graph, device_within(placer->module, outer->device, node), .outer = outer};
    for (int i = 0; i < graph->inputs.count; i++) {
        struct graph_port *input = &graph->inputs.items[i];
        struct value *value = input->value;
        if (i >= own_count) {
            *map_slot(placer->module->pass_arena, &site.captured, &value->id, sizeof value->id) = operands[i];
            value->placement = operands[i]->placement;
            placer->facts[value->id].from_host = placer->facts[operands[i]->id].from_host;
        } else if (i > 0) {
            input->placement = value->placement = resting_place(&site, value);
        }
    }
    graph->inputs.count = own_count;
    graph->captures.count = 0;
    place_nodes(&site);
    return site;
}

// A result stays where it is made, unless the branches differ.
static int result_placement(const struct site *sites, const struct node *node, int index)
{
    const struct control_attributes *control = &node->attributes.control;
    if (index < control->carried_count)
        return control->graphs[0]->inputs.items[1 + index].placement;
    int found = NONE;
    for (int i = 0; i < control->graph_count; i++) {
        const struct value *value = control->graphs[i]->outputs.items[index].value;
        if (value_is_constant(value) || sites->placer->facts[value->id].floating)
            continue;
        if (found != NONE && found != value->placement)
            return resting_place(sites, node->outputs[index]);
        found = value->placement;
    }
    return found == NONE ? resting_place(sites, node->outputs[index]) : found;
}

// The node itself steers, on the host.
static void place_control(struct site *site, struct node *node)
{
    const struct control_attributes *control = &node->attributes.control;
    struct arena *arena = site->graph->module->arena;
    struct site sites[2] = {*site, *site};
    for (int i = 0, next = node->op == OP_IF; i < control->graph_count; i++) {
        int count = control->graphs[i]->inputs.count;
        sites[i] = enter(site, node, control->graphs[i], node->inputs + next,
                         node->op == OP_LOOP ? 1 + control->carried_count : 0);
        next += count;
    }
    for (int j = 0; j < control->graphs[0]->outputs.count; j++) {
        int placement = j < node->output_count ? result_placement(sites, node, j) : ON_HOST;
        for (int i = 0; i < control->graph_count; i++)
            place_output(&sites[i], j, placement);
        if (j < node->output_count)
            place_result(site->placer, node->outputs[j], placement);
    }

    LIST(struct value *) inputs = {0};
    LIST_PUSH(arena, &inputs, fetch(site, node->inputs[0], ON_HOST));
    for (int j = 0; j < control->carried_count; j++)
        LIST_PUSH(arena, &inputs, fetch(site, node->inputs[1 + j], node->outputs[j]->placement));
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
    struct site site = {&placer, graph, .device = module->placing.device};
    place_nodes(&site);
    for (int i = 0; i < graph->outputs.count; i++)
        place_output(&site, i, ON_HOST);
    module->placing.is_done = true;
}
