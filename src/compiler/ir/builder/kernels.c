// Building reductions and heavy ops.
#include <inttypes.h>

#include "compiler/ir/node.h"
#include "kernels/fused/nest.h"

// Integers and bool are reduced in their lane's type, where the result of reducing nothing is out of their
// range.
static struct value *reduce_narrow(struct builder *b, enum reduction kind, struct value *x, unsigned axes)
{
    ingot_type wide = lane_of(x->type) == LANE_I32 ? INGOT_INT32 : INGOT_INT64;
    int64_t span = (int64_t)1 << type_bits(x->type);
    int64_t least = type_is_signed(x->type) ? -span / 2 : 0;
    struct value *result = ir_reduce(b, kind, ir_cast(b, x, wide), axes);
    if (kind == REDUCE_MAX)
        result = ir_max(b, result, ir_integer(b, wide, least));
    if (kind == REDUCE_MIN)
        result = ir_min(b, result, ir_integer(b, wide, least + span - 1));
    return ir_cast(b, result, x->type);
}

struct value *ir_reduce(struct builder *b, enum reduction kind, struct value *x, unsigned axes)
{
    if (axes >> x->shape.rank)
        throw_error(INGOT_BAD_MODEL, "a reduced axis is outside a tensor of rank %d", x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++)
        if (dim_is(dim_resolve(x->shape.dims[i]), 1))
            axes &= ~(1U << i);
    if (!axes)
        return x;
    if (x->type == INGOT_BOOL || x->type == INGOT_UINT32 ||
        (type_is_integer(x->type) && type_bits(x->type) < 32))
        return reduce_narrow(b, kind, x, axes);
    struct node *node = node_create(b, OP_REDUCE, 1, &x, 0, NULL, 1);
    node->attributes.reduce.kind = kind;
    node->attributes.reduce.axes = axes;
    return node_finish(b, node);
}

const struct dim *matmul_depth(struct builder *b, const struct value *x, const struct value *y)
{
    if (x->shape.rank < 2 || y->shape.rank < 2)
        throw_error(INGOT_BAD_MODEL, "cannot multiply matrices of shapes %s and %s",
                    shape_text(b->module, &x->shape), shape_text(b->module, &y->shape));
    return ir_require_equal(b, x->shape.dims[x->shape.rank - 1], y->shape.dims[y->shape.rank - 2],
                            "cannot multiply a matrix with {} columns by one with {} rows");
}

struct value *ir_matmul(struct builder *b, struct value *x, struct value *y)
{
    matmul_depth(b, x, y);
    if (x->type != y->type)
        throw_error(INGOT_BAD_MODEL, "expected an operand of type %s, got %s", type_name(x->type),
                    type_name(y->type));
    if (x->type == INGOT_FLOAT32 || type_is_half(x->type))
        return node_finish(b, node_create(b, OP_MATMUL, 2, (struct value *[]){x, y}, 0, NULL, 1));
    struct value *products =
        ir_mul(b, ir_unsqueeze(b, x, 1U << x->shape.rank), ir_unsqueeze(b, y, 1U << (y->shape.rank - 2)));
    unsigned depth = 1U << (products->shape.rank - 2);
    return ir_squeeze(b, ir_reduce(b, REDUCE_SUM, products, depth), depth);
}

static int64_t window_number(const char *what, int64_t number)
{
    if (number < 1 || number > 1 << 24)
        throw_error(INGOT_BAD_MODEL, "a window cannot have a %s of %" PRId64, what, number);
    return number;
}

static const struct dim *window_count(struct builder *b, const struct window_spec *window, int axis,
                                      int64_t kernel, const struct dim *size)
{
    int64_t stride = window->stride[axis];
    const struct dim *span = ir_dim(b, (kernel - 1) * window->dilation[axis] + 1);
    const struct dim *start_limit = dim_add(size, window->before[axis]);
    const struct dim *padded = dim_add(start_limit, window->after[axis]);
    const struct dim *slack = dim_plus(dim_sub(padded, span), window->round_up ? stride - 1 : 0);
    const struct dim *count = dim_plus(dim_over(slack, stride), 1);
    if (window->round_up)
        count = dim_min(count, dim_over(dim_plus(start_limit, stride - 1), stride));
    // An empty image may stay empty.
    ir_require(b, dim_max(dim_less(ir_dim(b, 0), count), dim_equal(size, ir_dim(b, 0))),
               "a window of {} does not fit in a padded size of {}", span, padded);
    return dim_max(count, ir_dim(b, 0));
}

static struct node *window_node(struct builder *b, enum op op, int input_count, struct value *const *inputs,
                                const struct window_spec *window, const int64_t *kernel)
{
    const struct shape *shape = &inputs[0]->shape;
    int axes = shape->rank - 2;
    const struct dim *pads[2 * WINDOW_AXES] = {0};
    for (int i = 0; i < axes; i++) {
        pads[i] = require_size(b, window->before[i], "a window cannot have a padding of {}");
        pads[axes + i] = require_size(b, window->after[i], "a window cannot have a padding of {}");
    }
    struct node *node = node_create(b, op, input_count, inputs, 2 * axes, pads, 1);
    struct window_attributes *attributes = &node->attributes.window;
    node->outputs[0]->shape = *shape;
    for (int i = 0; i < axes; i++) {
        attributes->kernel[i] = window_number("size", kernel[i]);
        attributes->stride[i] = window_number("stride", window->stride[i]);
        attributes->dilation[i] = window_number("dilation", window->dilation[i]);
        node->outputs[0]->shape.dims[2 + i] = window_count(b, window, i, kernel[i], shape->dims[2 + i]);
    }
    return node;
}

static void require_image(const struct value *x)
{
    if (x->shape.rank < 3)
        throw_error(INGOT_BAD_MODEL, "expected [batch, channels, spatial...], got a tensor of rank %d",
                    x->shape.rank);
    if (x->shape.rank > 2 + WINDOW_AXES)
        throw_error(INGOT_UNSUPPORTED, "a window has more than %d spatial axes", WINDOW_AXES);
}

struct value *ir_conv(struct builder *b, struct value *x, struct value *weights, int64_t groups,
                      const struct window_spec *window)
{
    require_image(x);
    struct shape *filters = &weights->shape;
    shape_resolve(filters);
    if (filters->rank != x->shape.rank)
        throw_error(INGOT_BAD_MODEL, "expected weights of rank %d, got %s", x->shape.rank,
                    shape_text(b->module, filters));
    if (shape_fixed_count(filters) < 0)
        throw_error(INGOT_UNSUPPORTED, "the weights' shape %s is not fixed", shape_text(b->module, filters));
    if (groups < 1 || dim_value(filters->dims[0]) % groups != 0)
        throw_error(INGOT_BAD_MODEL, "%s output channels do not divide into %" PRId64 " groups",
                    dim_text(filters->dims[0]), groups);
    ir_require_equal(b, dim_times(filters->dims[1], groups), x->shape.dims[1],
                     "expected {} channels, got {}");
    int64_t kernel[WINDOW_AXES] = {0};
    for (int i = 2; i < filters->rank; i++)
        kernel[i - 2] = dim_value(filters->dims[i]);
    struct node *node = window_node(b, OP_CONV, 2, (struct value *[]){x, weights}, window, kernel);
    node->attributes.window.groups = groups;
    node->outputs[0]->shape.dims[1] = filters->dims[0];
    return node_finish(b, node);
}

struct value *ir_pool(struct builder *b, enum pooling_kind kind, struct value *x,
                      const struct window_spec *window)
{
    require_image(x);
    struct node *node = window_node(b, OP_POOL, 1, &x, window, window->kernel);
    node->attributes.window.pooling = kind;
    return node_finish(b, node);
}
