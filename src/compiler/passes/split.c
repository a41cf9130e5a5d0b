// Infers for each value whether it is split along the batch or copied to every device. Each device then runs
// the same program with its own share of the batch, which gives the same rows only if no node mixes them.
#include "compiler/passes/common/images.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/split/splitter.h"
#include "kernels/builtin/numeric.h"

static _Noreturn void refuse(const struct splitter *splitter, const struct node *node, const char *fault)
{
    struct source source = source_of(splitter->module, node);
    throw_error(INGOT_UNSUPPORTED,
                "node '%s' (%s) %s, so the batch ('%s') cannot be split among several devices", source.name,
                source.op, fault, splitter->batch->name);
}

static _Noreturn void refuse_mixing(const struct splitter *splitter, const struct node *node)
{
    bool is_sure = node->op != OP_BUILTIN && node->op != OP_GATHER;
    refuse(splitter, node, is_sure ? "mixes rows of the batch" : "may mix rows of the batch");
}

static void refuse_counting(const struct splitter *splitter, const struct value *value)
{
    if (splitter->counters[value->id])
        refuse(splitter, splitter->counters[value->id], "mixes rows of the batch by counting them");
}

// ---- Sizes ----

static const struct dim *batch_for_peer(void *argument, const struct atom *atom)
{
    const struct splitter *splitter = argument;
    return map_get_id(&splitter->peers, atom->id) ? splitter->batch->self : NULL;
}

const struct dim *with_one_batch(const struct splitter *splitter, const struct dim *dim)
{
    return splitter->peers.count ? dim_substitute(dim, batch_for_peer, (void *)splitter) : dim;
}

static bool holds_batch(const struct splitter *splitter, const struct dim *dim)
{
    return dim_contains(with_one_batch(splitter, dim), splitter->batch);
}

const struct dim *per_row(const struct splitter *splitter, const struct dim *size)
{
    const struct dim *factor = dim_exact_div(with_one_batch(splitter, size), splitter->batch->self);
    return factor && !holds_batch(splitter, factor) ? factor : NULL;
}

// The one axis of the node's result that grows with the batch, or NONE.
static int batch_axis(const struct splitter *splitter, const struct node *node, const struct value *result)
{
    int found = NONE;
    for (int axis = 0; axis < result->shape.rank; axis++) {
        if (!holds_batch(splitter, result->shape.dims[axis]))
            continue;
        if (found != NONE || !per_row(splitter, result->shape.dims[axis]))
            refuse_mixing(splitter, node);
        found = axis;
    }
    return found;
}

static void set_split(const struct splitter *splitter, struct value *value, int axis, const struct dim *inner)
{
    value->split =
        arena_copy(splitter->module->arena, &(struct batch_split){axis, inner}, sizeof *value->split);
}

// Rows that are all alike may be taken to lie in any way, so they are taken to lie one after another.
static const struct dim *inner_of(const struct splitter *splitter, const struct value *value)
{
    return value->split->inner ?: per_row(splitter, value->shape.dims[value->split->axis]);
}

// ---- Ops ----

static const struct dim *dim_count_between(const struct splitter *splitter, const struct value *value,
                                           int begin, int end)
{
    const struct dim *count = dim_constant(&splitter->module->dims, 1);
    for (int axis = begin; axis < end; axis++)
        count = dim_mul(count, value->shape.dims[axis]);
    return count;
}

static const struct dim *quotient(const struct dim *a, const struct dim *b)
{
    return a && b ? dim_exact_div(a, b) : NULL;
}

// In row-major order both are [outer, batch, inner], with the same three sizes. Finding either of the other
// two is enough, since the element counts are equal.
static const struct dim *inner_after_reshape(const struct splitter *splitter, const struct value *from,
                                             const struct value *to, int axis)
{
    int old = from->split->axis;
    const struct dim *inner = inner_of(splitter, from), *width = per_row(splitter, to->shape.dims[axis]);
    const struct dim *before = quotient(
        dim_mul(dim_count_between(splitter, from, 0, old), per_row(splitter, from->shape.dims[old])), inner);
    const struct dim *found = quotient(width, quotient(before, dim_count_between(splitter, to, 0, axis)));
    if (found)
        return found;
    found = quotient(dim_mul(inner, dim_count_between(splitter, from, old + 1, from->shape.rank)),
                     dim_count_between(splitter, to, axis + 1, to->shape.rank));
    return quotient(width, found) ? found : NULL;
}

static void split_reshape(const struct splitter *splitter, const struct node *node)
{
    int axis = batch_axis(splitter, node, node->outputs[0]);
    if (!node->inputs[0]->split && axis == NONE)
        return;
    const struct dim *inner = node->inputs[0]->split && axis != NONE
                                  ? inner_after_reshape(splitter, node->inputs[0], node->outputs[0], axis)
                                  : NULL;
    if (!inner)
        refuse_mixing(splitter, node);
    set_split(splitter, node->outputs[0], axis, inner);
}

static void split_result(const struct splitter *splitter, const struct node *node, int output)
{
    struct value *result = node->outputs[output];
    int axis = batch_axis(splitter, node, result);
    // Each device packs its own images, and only the tables that it makes for its rows lead into the pack.
    if (axis == NONE && reads_images(node))
        return;
    bool joins_rows = node->op == OP_CONCAT && node->attributes.axis == axis;
    bool has_rows = node->op == OP_BROADCAST || node->op == OP_GATHER;
    const struct dim *inner = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        if (!input->split || shape_fixed_count(&result->shape) == 0)
            continue;
        const struct dim *own = joins_rows ? inner_of(splitter, input) : input->split->inner;
        if (axis == NONE || axis_in_result(node, i, input->split->axis, output) != axis ||
            (inner && own && inner != own) ||
            (!joins_rows && per_row(splitter, input->shape.dims[input->split->axis]) !=
                                per_row(splitter, result->shape.dims[axis])))
            refuse_mixing(splitter, node);
        inner = inner ?: own;
        has_rows = true;
    }
    if (axis != NONE && !has_rows)
        refuse_mixing(splitter, node);
    if (axis != NONE)
        set_split(splitter, result, axis, inner);
}

static const struct node *counter_among(const struct splitter *splitter, const struct node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (splitter->counters[node->inputs[i]->id])
            return splitter->counters[node->inputs[i]->id];
    return NULL;
}

static void split_gather(struct splitter *splitter, struct graph *graph, const struct node *node)
{
    const struct value *data = node->inputs[0];
    struct value *result = node->outputs[0];
    int axis = batch_axis(splitter, node, result);
    for (int i = 0; i < data->shape.rank && axis != NONE; i++)
        if (node->attributes.axes[i] == axis && !(data->split && data->split->axis == i))
            refuse_mixing(splitter, node);
    if (!counter_among(splitter, node)) {
        split_result(splitter, node, 0);
        return;
    }
    refuse_counting(splitter, data);
    const struct dim *inner = axis == NONE ? NULL : per_row(splitter, result->shape.dims[axis]);
    bool rows_agree = !data->split || node->attributes.axes[data->split->axis] == FROM_INDEX ||
                      (node->attributes.axes[data->split->axis] == axis && inner_of(splitter, data) == inner);
    if (!inner || !rows_agree ||
        !gathers_within_rows(splitter, graph, node, (struct batch_split){axis, inner}))
        refuse_mixing(splitter, node);
    set_split(splitter, result, axis, inner);
}

static bool takes_batch_as_number(const struct splitter *splitter, const struct node *node)
{
    bool takes = node->op == OP_IOTA && holds_batch(splitter, node->outputs[0]->shape.dims[0]);
    for (int i = 0; i < node->dim_count; i++)
        takes |= holds_batch(splitter, node->dims[i]);
    return takes;
}

static void split_node(struct splitter *splitter, struct graph *graph, const struct node *node)
{
    if (node->op == OP_BUILTIN && node->attributes.builtin.kernel == &uniform_kernel &&
        ((const struct seeding *)node->attributes.builtin.parameters)->fresh)
        refuse(splitter, node, "has no seed, and each device would draw its own numbers");
    const struct node *counter = counter_among(splitter, node);
    if (takes_batch_as_number(splitter, node)) {
        if (node->op != OP_DIMS && node->op != OP_IOTA)
            refuse_mixing(splitter, node);
        counter = node;
    }
    if (node->op == OP_GATHER) {
        split_gather(splitter, graph, node);
    } else if (counter && node_is_fusable(node)) {
        splitter->counters[node->outputs[0]->id] = counter;
    } else if (node->op == OP_RESHAPE) {
        split_reshape(splitter, node);
    } else {
        for (int i = 0; i < node->input_count; i++)
            refuse_counting(splitter, node->inputs[i]);
        for (int i = 0; i < node->output_count; i++)
            split_result(splitter, node, i);
    }
}

// ---- Graphs ----

static void split_graph(struct splitter *splitter, struct graph *graph);

// What a branch or an iteration gives must lie as the node's result does, which has `added` more axes.
static void join_result(const struct splitter *splitter, const struct node *node, struct value *result,
                        const struct value *given, int added)
{
    int axis = batch_axis(splitter, node, result);
    if (axis != (given->split ? given->split->axis + added : NONE) ||
        (result->split && given->split && given->split->inner && result->split->inner != given->split->inner))
        refuse_mixing(splitter, node);
    if (given->split && !result->split)
        set_split(splitter, result, axis, inner_of(splitter, given));
}

static void split_control(struct splitter *splitter, const struct node *node)
{
    const struct control_attributes *control = &node->attributes.control;
    for (int i = 0; i < node->input_count; i++)
        refuse_counting(splitter, node->inputs[i]);
    for (int j = 0; j < control->carried_count; j++)
        join_result(splitter, node, node->outputs[j], node->inputs[1 + j], 0);
    for (int i = 0; i < control->graph_count; i++) {
        struct graph *graph = control->graphs[i];
        for (int j = 0; j < graph->inputs.count; j++) {
            bool is_carried = j > 0 && j <= control->carried_count;
            graph->inputs.items[j].value->split =
                (is_carried ? node->outputs[j - 1] : node_graph_operands(node, i)[j])->split;
        }
        split_graph(splitter, graph);
        for (int j = 0; j < node->output_count; j++)
            join_result(splitter, node, node->outputs[j], graph->outputs.items[j].value,
                        node->op == OP_LOOP && j >= control->carried_count);
    }
}

static void split_graph(struct splitter *splitter, struct graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        if (node_graph_count(node))
            split_control(splitter, node);
        else if (node->op != OP_CHECK)
            split_node(splitter, graph, node);
        module_clear_scratch(splitter->module);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        struct graph_port *output = &graph->outputs.items[i];
        refuse_counting(splitter, output->value);
        if (output->value->split)
            set_split(splitter, output->value, output->value->split->axis, inner_of(splitter, output->value));
        output->split = output->value->split;
    }
}

// A dim that is named for the batch, wherever it is, or else the first dim of the first input that has one.
static const struct atom *find_batch(const struct graph *graph)
{
    const struct dim *first = NULL;
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct graph_port *input = &graph->inputs.items[i];
        if (is_image_list(graph, input))
            return dim_as_atom(input->value->shape.dims[0]);
        for (int axis = 0; axis < input->shape.rank && input->kind == INGOT_KIND_TENSOR; axis++) {
            const struct atom *symbol = dim_as_atom(input->shape.dims[axis]);
            if (symbol && is_batch_name(symbol->name))
                return symbol;
            first = first ?: input->shape.dims[axis];
        }
    }
    if (!first || !dim_as_atom(first))
        throw_error(INGOT_UNSUPPORTED,
                    "no input has a batch to split among several devices; name one device");
    return dim_as_atom(first);
}

// What the checks have taught may have put another symbol in the batch's place, or a number.
static void settle_batch(struct splitter *splitter, const struct graph *graph)
{
    const struct atom *settled = dim_as_atom(dim_resolve(splitter->batch->self));
    if (settled && settled->kind == ATOM_SYMBOL) {
        splitter->batch = settled;
        return;
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        const struct atom *condition = node->op == OP_CHECK ? dim_as_atom(node->dims[0]) : NULL;
        if (condition && condition->kind == ATOM_EQUAL && holds_batch(splitter, node->dims[0]))
            refuse(splitter, node, "takes only one size of batch");
    }
    throw_error(INGOT_UNSUPPORTED, "the model takes only one size of batch, so that cannot be split");
}

static void find_peers(struct splitter *splitter, const struct graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (int axis = 0; node->output_count && axis < node->outputs[0]->shape.rank; axis++) {
            const struct atom *pair =
                dim_as_atom(with_one_batch(splitter, node->outputs[0]->shape.dims[axis]));
            if (!pair || pair->kind != ATOM_BROADCAST)
                continue;
            const struct dim *batch = splitter->batch->self;
            const struct atom *peer = pair->left == batch    ? dim_as_atom(pair->right)
                                      : pair->right == batch ? dim_as_atom(pair->left)
                                                             : NULL;
            if (peer && peer->kind == ATOM_SYMBOL && !peer->self->late)
                map_put_id(splitter->module->pass_arena, &splitter->peers, peer->id, splitter);
        }
    }
}

static void split_input(const struct splitter *splitter, const struct graph *graph, struct graph_port *input)
{
    struct value *value = input->value;
    bool has_rows = input->kind == INGOT_KIND_TENSOR || is_image_list(graph, input);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        if (!holds_batch(splitter, value->shape.dims[axis]))
            continue;
        const struct dim *width = per_row(splitter, value->shape.dims[axis]);
        if (value->split || !width || !dim_is(width, 1) || !has_rows)
            throw_error(INGOT_UNSUPPORTED, "input '%s', of shape %s, cannot be split along the batch ('%s')",
                        input->name, shape_text(splitter->module, &value->shape), splitter->batch->name);
        set_split(splitter, value, axis, width);
    }
    input->split = value->split;
}

void split_batch(struct graph *graph)
{
    if (graph->nested)
        return;
    struct module *module = graph->module;
    struct splitter splitter = {.module = module,
                                .batch = find_batch(graph),
                                .counters =
                                    NEW_ARRAY(module->pass_arena, const struct node *, module->value_count)};
    settle_batch(&splitter, graph);
    find_peers(&splitter, graph);
    for (int i = 0; i < graph->inputs.count; i++)
        split_input(&splitter, graph, &graph->inputs.items[i]);
    split_graph(&splitter, graph);
    module->placing.batch = splitter.batch->self;
}
