// Has the parts of a channels-last concat written straight into its memory, so that it copies nothing.
//
// Only a concat that must be in memory gains: the kernels that read any other take its parts where they lie.
// A part that cannot move there is copied by a kernel of its own, which computes the part if it can.
#include <string.h>

#include "compiler/passes/common/rewrite.h"

// Of concats that lie in one another. Each address of a part is found through all of them.
enum { MAX_HOMES = 128 };

// What a value's readers count on, through any strided views.
struct reading {
    bool has_strides; // a kernel that is not generated was promised some
    bool stays;       // and they might not describe a slice of a concat
    bool is_assembled;
};

static void note_readers(struct reading *readings, const struct node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        struct reading *input = &readings[node->inputs[i]->number];
        if (node_is_strided_view(node)) {
            const struct reading *view = &readings[node->outputs[0]->number];
            input->has_strides |= view->has_strides;
            input->stays |= node->op == OP_SLICE ? view->stays : view->has_strides;
        } else if (!node_is_fusable(node)) {
            input->has_strides = true;
            input->stays |= i > 0 || (node->op != OP_CONV && node->op != OP_POOL);
        }
    }
}

static bool is_channels_last(const struct value *value)
{
    int rank = value->shape.rank;
    bool is = value->has_order && value->order[0] == 0;
    for (int i = 1; i < rank && is; i++)
        is = value->order[i] == (i + 1 < rank ? i + 1 : 1);
    return is;
}

static int count_homes(const struct value *value)
{
    int count = 0;
    for (; value->home; value = value->home)
        count++;
    return count;
}

// The concat's memory is laid out when its first part is written, so the parts' sizes must be its own.
static bool can_be_assembled(const struct node *node)
{
    const struct value *whole = node->outputs[0];
    bool can = node->attributes.axis == 1 && whole->stored &&
               (whole->type == INGOT_FLOAT32 || whole->type == INGOT_UINT8) && is_channels_last(whole) &&
               count_homes(whole) < MAX_HOMES;
    for (int i = 0; i < node->input_count && can; i++) {
        struct shape shape = node->inputs[i]->shape;
        can = dim_is_constant(shape.dims[1]) && dim_value(shape.dims[1]) > 0;
        shape.dims[1] = whole->shape.dims[1];
        can = can && shape_equal(&shape, &whole->shape);
    }
    return can;
}

// How many of the parts, from the first on, are the slices that a value was split into. Or 0.
static int count_slices(struct value *const *parts, int count)
{
    const struct node *first = value_made_by(parts[0], OP_SLICE);
    int64_t channel = 0;
    for (int i = 0; i < count && first; i++) {
        const struct node *slice = value_made_by(parts[i], OP_SLICE);
        if (!slice || slice->inputs[0] != first->inputs[0] || slice->attributes.axis != 1 ||
            !dim_is(slice->dims[0], channel) || !dim_is(slice->dims[1], 1))
            break;
        channel += dim_value(parts[i]->shape.dims[1]);
        if (dim_is(slice->inputs[0]->shape.dims[1], channel))
            return i + 1;
    }
    return 0;
}

static void rejoin_splits(struct node *concat)
{
    int kept = 0;
    for (int i = 0; i < concat->input_count; kept++) {
        int slices = count_slices(concat->inputs + i, concat->input_count - i);
        concat->inputs[kept] = slices ? concat->inputs[i]->producer->inputs[0] : concat->inputs[i];
        i += slices ? slices : 1;
    }
    concat->input_count = kept;
}

static bool can_move(const struct reading *readings, const struct value *part)
{
    const struct node *maker = part->producer;
    if (!maker || part->home || readings[part->number].stays || !is_channels_last(part))
        return false;
    return maker->op == OP_CONV || maker->op == OP_POOL ||
           (node_is_fusable(maker) && !node_is_strided_view(maker) && maker->op != OP_REDUCE);
}

static void move_into(struct value *whole, int64_t channel, struct value *part)
{
    part->home = whole;
    part->home_channel = channel;
    part->stored = "it is written into its place in a concat";
}

static void move_parts(struct reading *readings, struct node *concat)
{
    rejoin_splits(concat);
    int64_t channel = 0;
    for (int i = 0; i < concat->input_count; i++) {
        struct value *part = concat->inputs[i];
        if (can_move(readings, part)) {
            move_into(concat->outputs[0], channel, part);
            readings[concat->outputs[0]->number].is_assembled = true;
        }
        channel += dim_value(part->shape.dims[1]);
    }
}

static struct value *copy_other_parts(struct builder *b, struct node *node, void *state)
{
    const struct reading *readings = state;
    if (node->op != OP_CONCAT || !readings[node->outputs[0]->number].is_assembled)
        return NULL;
    struct value *whole = node->outputs[0];
    int64_t channel = 0;
    for (int i = 0; i < node->input_count; i++) {
        struct value *part = node->inputs[i];
        if (part->home != whole || part->home_channel != channel) {
            part = node->inputs[i] = append_copy(b, OP_COPY, part);
            part->has_order = true;
            memcpy(part->order, whole->order, sizeof part->order);
            move_into(whole, channel, part);
        }
        channel += dim_value(part->shape.dims[1]);
    }
    return NULL;
}

// From last to first, so that a concat is known to be a part of another before its own parts are placed.
void assemble_concats(struct graph *graph)
{
    if (graph_uses_gpu(graph)) // whose kernels write dense results
        return;
    struct reading *readings =
        NEW_ARRAY(graph->module->pass_arena, struct reading, graph_number_values(graph));
    for (int i = 0; i < graph->outputs.count; i++)
        readings[graph->outputs.items[i].value->number].stays = true;
    for (int i = graph->nodes.count - 1; i >= 0; i--)
        note_readers(readings, graph->nodes.items[i]);
    for (int i = graph->nodes.count - 1; i >= 0; i--)
        if (graph->nodes.items[i]->op == OP_CONCAT && can_be_assembled(graph->nodes.items[i]))
            move_parts(readings, graph->nodes.items[i]);
    rewrite_graph(graph, copy_other_parts, readings);
}
