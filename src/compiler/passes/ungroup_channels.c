// Has ops on groups of an image's channels, as in a group normalisation, work on the channels themselves.
//
// A convolution's result is channels-last, where a group is a few elements of each pixel. So each channel is
// reduced first, and what a group's channels share is repeated for each. Loops then follow memory.
#include "compiler/passes/common/rewrite.h"

static bool comes_from_window(const struct map *images, const struct value *value)
{
    return value->producer && (value->producer->op == OP_CONV || value->producer->op == OP_POOL ||
                               map_get_id(images, value->id));
}

// The image [batch, channels, ...] that the value views as [batch, groups, ...], or NULL.
static struct value *image_grouped_by(const struct map *images, const struct value *value)
{
    const struct node *reshape = value_made_by(value, OP_RESHAPE);
    struct value *image = reshape ? reshape->inputs[0] : NULL;
    if (!image || image->type != INGOT_FLOAT32 || !comes_from_window(images, image) ||
        image->shape.rank < 3 || value->shape.rank < 3 || value->shape.dims[0] != image->shape.dims[0])
        return NULL;
    const struct dim *groups = value->shape.dims[1], *channels = image->shape.dims[1];
    bool divides = dim_is_constant(groups) && dim_is_constant(channels) && dim_value(groups) > 0 &&
                   dim_value(channels) >= dim_value(groups) && dim_value(channels) % dim_value(groups) == 0;
    return divides ? image : NULL;
}

static unsigned spatial_axes(const struct value *value)
{
    return (1U << value->shape.rank) - 4;
}

static struct shape in_groups(const struct dim *batch, const struct value *grouped, const struct value *image)
{
    const struct dim *groups = grouped->shape.dims[1];
    return (struct shape){3, {batch, groups, dim_div(image->shape.dims[1], groups)}};
}

static struct value *reduce_channels(struct builder *b, const struct node *node, struct value *image)
{
    enum reduction kind = node->attributes.reduce.kind;
    struct shape shape = in_groups(image->shape.dims[0], node->inputs[0], image);
    struct value *channels = ir_reshape(b, ir_reduce(b, kind, image, spatial_axes(image)), &shape);
    return ir_reshape(b, ir_reduce(b, kind, channels, 1U << 2), &node->outputs[0]->shape);
}

// The operand's size along an axis of the result that it is broadcast to.
static const struct dim *size_along(struct builder *b, const struct value *operand,
                                    const struct value *result, int axis)
{
    int own = axis - (result->shape.rank - operand->shape.rank);
    return own < 0 ? ir_dim(b, 1) : operand->shape.dims[own];
}

static struct value *for_each_channel(struct builder *b, struct value *operand, const struct value *grouped,
                                      const struct value *image)
{
    const struct dim *batch = size_along(b, operand, grouped, 0),
                     *groups = size_along(b, operand, grouped, 1);
    struct shape shape = {image->shape.rank, {batch, dim_is(groups, 1) ? groups : image->shape.dims[1]}};
    for (int i = 2; i < shape.rank; i++)
        shape.dims[i] = ir_dim(b, 1);
    if (dim_is(groups, 1) || groups == shape.dims[1])
        return operand->shape.rank ? ir_reshape(b, operand, &shape) : operand;
    struct shape repeated = in_groups(batch, grouped, image);
    operand = ir_reshape(b, operand, &(struct shape){3, {batch, groups, ir_dim(b, 1)}});
    operand = ir_reshape(b, ir_broadcast(b, operand, &repeated), &shape);
    operand = ir_fold(b, operand) ?: operand;
    if (operand->producer)
        operand->stored =
            "it is repeated for each channel of a group, so that loops can run over all channels";
    return operand;
}

static struct value *map_channels(struct builder *b, const struct node *node, struct map *images,
                                  const struct value *image)
{
    const struct value *result = node->outputs[0];
    struct value *inputs[3];
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = image_grouped_by(images, node->inputs[i]);
        if (inputs[i] && shape_equal(&inputs[i]->shape, &image->shape) &&
            shape_equal(&node->inputs[i]->shape, &result->shape))
            continue;
        inputs[i] = NULL;
        for (int axis = 2; axis < result->shape.rank; axis++)
            if (!dim_is(size_along(b, node->inputs[i], result, axis), 1))
                return NULL;
    }
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = inputs[i] ?: for_each_channel(b, node->inputs[i], result, image);
    struct value *mapped = node_repeat(b, node, node->input_count, inputs);
    map_put_id(b->module->pass_arena, images, mapped->id, mapped);
    return ir_reshape(b, mapped, &result->shape);
}

static struct value *ungroup(struct builder *b, struct node *node, void *images)
{
    bool is_scalar = op_info(node->op)->class == CLASS_SCALAR;
    for (int i = 0; i < node->input_count && node_is_fusable(node); i++) {
        struct value *input = node->inputs[i], *result = node->outputs[0];
        struct value *image = image_grouped_by(images, input);
        if (image && node->op == OP_RESHAPE && shape_equal(&result->shape, &image->shape))
            return image;
        if (image && node->op == OP_REDUCE && node->attributes.reduce.axes == spatial_axes(input))
            return reduce_channels(b, node, image);
        if (image && is_scalar && shape_equal(&input->shape, &result->shape))
            return map_channels(b, node, images, image);
        bool keeps_order = is_scalar || node->op == OP_CONCAT || node->op == OP_PAD || node->op == OP_SLICE;
        if (keeps_order && comes_from_window(images, input))
            map_put_id(b->module->pass_arena, images, result->id, result);
    }
    return NULL;
}

void ungroup_channels(struct graph *graph)
{
    rewrite_graph(graph, ungroup, &(struct map){0});
}
