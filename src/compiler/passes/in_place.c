// Finds the outputs that are an input with a part written over or added, such as a decoder's caches, so that
// a run can update them in place.
//
// One that grows gets a symbol for its room along that axis. A plain run gives it none to spare, so its
// tensors stay dense; a stream gives it enough for many steps.
#include "compiler/passes/common/rewrite.h"
#include "kernels/builtin/numeric.h"

static bool calls(const struct node *node, const struct builtin_kernel *kernel)
{
    return node->op == OP_BUILTIN && node->attributes.builtin.kernel == kernel;
}

static int port_of(const struct graph_port *ports, int count, const struct value *value)
{
    for (int i = 0; i < count; i++)
        if (ports[i].value == value)
            return ports[i].kind == INGOT_KIND_TENSOR && value->type != INGOT_STRING ? i : NONE;
    return NONE;
}

// Along the last axis, each row would be a copy of its own of a few elements. The parts' other sizes differ
// only if one part is empty, and then that one is not read.
static bool appends(const struct node *node)
{
    if (node->op != OP_CONCAT || node->input_count != 2)
        return false;
    int axis = node->attributes.axis;
    struct shape cache = node->inputs[0]->shape;
    return !dim_is_constant(cache.dims[axis]) && axis < cache.rank - 1;
}

bool node_is_update(const struct node *node)
{
    if (calls(node, &scatter_kernel))
        return ((const struct scattering *)node->attributes.builtin.parameters)->combination == COMBINE_NONE;
    return calls(node, &update_kernel) || appends(node);
}

static const struct dim *room_symbol(struct builder *b, const char *what, const struct value *cache)
{
    return dim_symbol(&b->module->dims, arena_format(b->module->arena, "%s(%s)", what, cache->name), 0,
                      MAX_ELEMENTS, false);
}

// Returns the update's result, room included.
static struct value *update_with_room(struct builder *b, const struct node *node, struct in_place *found)
{
    struct value *cache = node->inputs[0];
    bool is_concat = node->op == OP_CONCAT;
    int axis = found->axis =
        is_concat ? node->attributes.axis : *(const int *)node->attributes.builtin.parameters;
    struct shape shape = node->outputs[0]->shape;
    const struct dim *held = cache->shape.dims[axis], *length = shape.dims[axis];
    const struct dim *room = found->input_room = cache->shape.dims[axis] = room_symbol(b, "room", cache);
    found->spare = room_symbol(b, "spare", cache);
    shape.dims[axis] = dim_add(dim_max(room, length), dim_mul(dim_less(room, length), found->spare));
    const struct dim *dims[] = {held, length, is_concat ? length : node->dims[UPDATE_READ]};
    struct node *update =
        node_create(b, OP_BUILTIN, node->input_count, node->inputs, COUNT_OF(dims), dims, 1);
    update->attributes.builtin.kernel = &update_kernel;
    update->attributes.builtin.parameters = &found->axis;
    update->attributes.builtin.parameter_bytes = sizeof found->axis;
    update->outputs[0]->type = cache->type;
    update->outputs[0]->shape = shape;
    node_append(b, update);
    return update->outputs[0];
}

static struct value *find_update(struct builder *b, struct node *node, void *results)
{
    struct graph *graph = b->graph;
    if (!node_is_update(node) || node->inputs[0]->producer || node->inputs[0]->use_count != 1 ||
        dim_is(shape_count(b->module, &node->outputs[0]->shape), 0))
        return NULL;
    int input = port_of(graph->inputs.items, graph->inputs.count, node->inputs[0]);
    int output = port_of(graph->outputs.items, graph->outputs.count, node->outputs[0]);
    if (input == NONE || output == NONE)
        return NULL;
    struct in_place *found = NEW(b->module->arena, struct in_place);
    *found = (struct in_place){.input = input, .axis = NONE};
    graph->outputs.items[output].in_place = found;
    if (calls(node, &scatter_kernel))
        return NULL;
    struct value *result = ((struct value **)results)[output] = update_with_room(b, node, found);
    return ir_slice(b, result, found->axis, ir_dim(b, 0), node->outputs[0]->shape.dims[found->axis],
                    ir_dim(b, 1));
}

void update_in_place(struct graph *graph)
{
    if (graph->nested)
        return;
    struct value **results = NEW_ARRAY(graph->module->pass_arena, struct value *, graph->outputs.count);
    rewrite_graph(graph, find_update, (void *)results);
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].value = results[i] ?: graph->outputs.items[i].value;
    remove_dead_code(graph);
}
