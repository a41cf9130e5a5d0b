// Chooses each value's order in memory. Convolutions and pools are channels-last unless layout/planar.c finds
// otherwise, and the ops around them follow their operands, so a copy is needed only where a kernel cannot
// read what it is given.
#include <string.h>

#include "compiler/ir/index.h"
#include "compiler/passes/common/decoded.h"
#include "compiler/passes/common/rewrite.h"
#include "compiler/passes/common/windows.h"
#include "compiler/passes/layout/planar.h"

enum demand { ANY_STRIDES, CHANNELS_LAST, ROW_MAJOR };

// Axes of size 1 have no bearing on addresses, so an order that moves only those is row-major.
static void set_order(struct value *value, const int8_t *order)
{
    memmove(value->order, order, sizeof value->order);
    value->has_order = false;
    for (int i = 0, last = -1; i < value->shape.rank; i++) {
        if (!dim_is(value->shape.dims[order[i]], 1)) {
            value->has_order |= order[i] < last;
            last = (int)order[i];
        }
    }
}

static void set_channels_last(struct value *value)
{
    int8_t order[MAX_RANK] = {0};
    for (int i = 1; i < value->shape.rank; i++)
        order[i] = (int8_t)(i + 1 < value->shape.rank ? i + 1 : 1);
    set_order(value, order);
}

// A view is not stored, but what is computed from it takes its order.
static void order_by_strides(struct module *module, struct value *value)
{
    struct strided view;
    if (!value_as_strided(module, value, &value->shape, &view))
        return;
    int8_t order[MAX_RANK] = {0};
    int64_t strides[MAX_RANK];
    for (int axis = 0; axis < value->shape.rank; axis++) {
        int64_t stride = max_int(dim_nominal(view.strides[axis]), -INT64_MAX);
        stride = stride == 0 ? INT64_MAX : max_int(stride, -stride);
        int place = axis;
        for (; place > 0 && strides[place - 1] < stride; place--) {
            strides[place] = strides[place - 1];
            order[place] = order[place - 1];
        }
        strides[place] = stride;
        order[place] = (int8_t)axis;
    }
    set_order(value, order);
}

// A matmul can write its rows anywhere, so attention's heads are joined by where their products land.
static void order_permute(const struct node *node)
{
    struct value *input = node->inputs[0];
    int rank = input->shape.rank;
    if (sole_use_of(input, OP_MATMUL) && node->attributes.axes[rank - 1] == rank - 1)
        set_order(input, node->attributes.axes);
    int8_t order[MAX_RANK] = {0};
    for (int place = 0; place < rank; place++)
        for (int axis = 0; axis < rank; axis++)
            if (node->attributes.axes[axis] == value_axis(input, place))
                order[place] = (int8_t)axis;
    set_order(node->outputs[0], order);
}

// A transpose comes before all else, so that it is what gets moved.
static int position_of(const struct value *value)
{
    if (value->has_order && value_made_by(value, OP_PERMUTE))
        return -2;
    return value->producer ? value->producer->position : -1;
}

// The latest operand of full size is the likeliest to be a heavy op's result, whose epilogue this node can
// be.
static const struct value *leading_operand(const struct node *node)
{
    const struct value *leader = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        const struct shape *shape = &node->outputs[0]->shape;
        bool full = node->op == OP_CONCAT || input->shape.rank == shape->rank;
        for (int j = 0; j < shape->rank && full && node->op != OP_CONCAT; j++)
            full = !dim_is(input->shape.dims[j], 1) || dim_is(shape->dims[j], 1);
        if (node->op == OP_CONCAT && node->attributes.axis == 1) // upsampled and lone channels have no order
            full = input->has_order;
        if (full && (!leader || position_of(input) > position_of(leader)))
            leader = input;
    }
    return leader;
}

static bool keeps_axes(const struct node *gather)
{
    bool keeps = gather->inputs[0]->shape.rank == gather->outputs[0]->shape.rank;
    for (int i = 0; i < gather->inputs[0]->shape.rank; i++)
        keeps &= gather->attributes.axes[i] == i || gather->attributes.axes[i] == FROM_INDEX;
    return keeps;
}

static void choose_order(struct module *module, const struct node *node)
{
    const struct value *leader = NULL;
    if ((node->op == OP_CONV || node->op == OP_POOL) && !node_is_planar(node))
        set_channels_last(node->outputs[0]);
    else if (node->op == OP_PERMUTE)
        order_permute(node);
    else if ((node->op == OP_RESHAPE || node->op == OP_BROADCAST) && node->inputs[0]->has_order)
        order_by_strides(module, node->outputs[0]);
    else if (node->op == OP_SLICE || node->op == OP_PAD || node->op == OP_REDUCE ||
             (node->op == OP_GATHER && keeps_axes(node)))
        leader = node->inputs[0];
    else if (op_info(node->op)->class == CLASS_SCALAR || node->op == OP_CONCAT)
        leader = leading_operand(node);
    if (leader && leader->has_order)
        set_order(node->outputs[0], leader->order);
}

static bool meets(struct module *module, struct value *value, enum demand demand)
{
    struct strided view;
    if (!value_as_strided(module, value, &value->shape, &view))
        return false;
    if (demand == CHANNELS_LAST)
        return dim_is(view.strides[1], 1) || dim_is(value->shape.dims[1], 1);
    return demand == ANY_STRIDES || strided_is_dense(module, &view, &value->shape);
}

static struct value *conform(struct builder *b, struct map *copies, struct value *value, enum demand demand,
                             int placement)
{
    if (meets(b->module, value, demand))
        return value;
    struct value *constant = demand == CHANNELS_LAST ? NULL : ir_fold(b, value);
    if (constant)
        return constant;
    int key[] = {value->id, demand == CHANNELS_LAST, placement};
    struct value *copy = map_get(copies, key, sizeof key);
    if (!copy) {
        copy = place_like(append_copy(b, OP_COPY, value), value, placement);
        if (demand == CHANNELS_LAST)
            set_channels_last(copy);
        *map_slot(b->module->pass_arena, copies, key, sizeof key) = copy;
    }
    return copy;
}

static enum demand demand_of(const struct node *node, int input)
{
    if (node->op == OP_MATMUL)
        return ANY_STRIDES;
    if (input > 0 || (node->op != OP_CONV && node->op != OP_POOL))
        return ROW_MAJOR;
    if (node_is_planar(node))
        return node->op == OP_POOL ? ROW_MAJOR : ANY_STRIDES;
    return window_takes_any_layout(node) ? ANY_STRIDES : CHANNELS_LAST;
}

static const char *why_operands_are_stored(const struct node *node)
{
    if (op_info(node->op)->class == CLASS_HEAVY)
        return "a tuned kernel reads it from memory";
    return node->op == OP_TRANSFER ? "a transfer reads it" : "a built-in op reads it from memory";
}

// A heavy op gets a copy of its own, which no other reader can cause to be stored.
static void decode_operands(struct builder *b, struct node *node)
{
    for (int i = 0; i < node->input_count && node->placement != ON_HOST; i++) {
        if (!node_can_decode(node, i))
            continue;
        if (!node_is_fusable(node))
            node->inputs[i] =
                place_like(append_copy(b, OP_COPY, node->inputs[i]), node->inputs[i], node->placement);
        mark_decoded(node->inputs[i]);
    }
}

static struct value *lay_out_node(struct builder *b, struct node *node, void *copies)
{
    decode_operands(b, node);
    for (int i = 0; i < node->input_count && !node_is_fusable(node); i++) {
        if (node_decodes_weights(node) && i == 1)
            continue;
        int placement = value_is_constant(node->inputs[i]) ? node->placement : node->inputs[i]->placement;
        node->inputs[i] = conform(b, copies, node->inputs[i], demand_of(node, i), placement);
        store_base(node->inputs[i], why_operands_are_stored(node));
    }
    choose_order(b->module, node);
    if (node_is_strided_view(node) && value_is_read_through(value_base(node->outputs[0])))
        node->outputs[0]->stored = "it ends a long chain of views";
    return NULL;
}

static void lay_out_outputs(struct graph *graph)
{
    static const char is_output[] = "it is an output of the graph";
    for (int i = 0; i < graph->outputs.count; i++) {
        struct graph_port *output = &graph->outputs.items[i];
        struct value *base = value_base(output->value);
        struct strided view;
        // An empty view may have sizes that are not yet known when its base is computed.
        const struct dim *count = shape_count(graph->module, &output->value->shape);
        bool in_place =
            base->producer && base->stored != is_output && (base == output->value || !dim_is(count, 0)) &&
            shape_count(graph->module, &base->shape) == count &&
            value_as_strided(graph->module, output->value, &output->value->shape, &view) &&
            dim_is(view.offset, 0) && strided_is_dense(graph->module, &view, &output->value->shape);
        struct builder b = builder_for(graph, output->value);
        if (in_place)
            base->producer->origin = origin_union(graph->module, base->producer->origin, b.origin);
        output->value =
            in_place ? base
                     : place_like(append_copy(&b, OP_COPY, output->value), output->value, output->placement);
        output->value->stored = is_output;
        output->value->name = output->name;
        module_clear_scratch(graph->module);
    }
}

void choose_layouts(struct graph *graph)
{
    choose_planar_windows(graph);
    rewrite_graph(graph, lay_out_node, &(struct map){0});
    lay_out_outputs(graph);
    remove_dead_code(graph);
}
