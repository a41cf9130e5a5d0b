// Moves dequantisation forward: past the ops that only move or pick elements, and into the matmuls,
// convolutions and pools that read it, which then run on bytes. Where it stops it is a plain map.
#include <math.h>

#include "compiler/ir/index.h"
#include "compiler/passes/common/quantized.h"
#include "compiler/passes/common/rewrite.h"

enum { MOST_POOLED = 1024 }; // taps of an average that becomes a convolution

static bool is_byte(const struct value *value)
{
    return value->type == INGOT_UINT8 || value->type == INGOT_INT8;
}

// Its value is NULL unless it is dequantised from bytes, or from int32 if that is allowed.
static struct quantized as_quantized(const struct value *value, bool or_sums)
{
    const struct node *node = value_made_by(value, OP_DEQUANTIZE);
    if (!node || !(is_byte(node->inputs[0]) || (or_sums && node->inputs[0]->type == INGOT_INT32)) ||
        !shape_equal(&node->inputs[0]->shape, &value->shape))
        return (struct quantized){0};
    return (struct quantized){node->inputs[0], node->inputs[1], node->inputs[2]};
}

static bool is_per_tensor(struct quantized x)
{
    return x.value && x.scale->shape.rank == 0 && x.zero->shape.rank == 0;
}

// A bit for each axis of a tensor of this rank along which the parameter may vary.
static unsigned varying_axes(const struct value *parameter, int rank)
{
    unsigned axes = 0;
    for (int i = 0; i < parameter->shape.rank; i++)
        axes |= (unsigned)!dim_is(parameter->shape.dims[i], 1) << (rank - parameter->shape.rank + i);
    return axes;
}

static unsigned axes_of(struct quantized x)
{
    return varying_axes(x.scale, x.value->shape.rank) | varying_axes(x.zero, x.value->shape.rank);
}

static bool same_number(const struct value *a, const struct value *b)
{
    double first, second;
    return a->type == b->type && value_as_number(a, &first) && value_as_number(b, &second) && first == second;
}

// ---- Past the ops that move elements ----

// The axes of a view's result along which something varies that does so along these of its input.
static unsigned viewed_axes(struct builder *b, const struct node *view, unsigned varied)
{
    const struct shape *from = &view->inputs[0]->shape, *to = &view->outputs[0]->shape;
    struct index position = index_of_variables(to), source = index_into_input(b->module, view, &position);
    unsigned varies = 0;
    for (int axis = 0; axis < to->rank; axis++)
        for (int i = 0; i < from->rank && !dim_is(to->dims[axis], 1); i++)
            varies |=
                (unsigned)(varied >> i & 1 && dim_contains(source.at[i], dim_as_atom(position.at[axis])))
                << axis;
    return varies;
}

// The parameter of a view's result, cut to one place along each axis where it does not vary.
static struct value *view_parameter(struct builder *b, const struct node *view, struct value *parameter)
{
    if (parameter->shape.rank == 0)
        return parameter;
    const struct shape *from = &view->inputs[0]->shape, *to = &view->outputs[0]->shape;
    unsigned varies = viewed_axes(b, view, varying_axes(parameter, from->rank));
    parameter = ir_broadcast(b, parameter, from);
    parameter = node_repeat(b, view, 1, &parameter);
    for (int axis = 0; axis < to->rank; axis++)
        if (!(varies >> axis & 1))
            parameter = ir_slice(b, parameter, axis, ir_dim(b, 0), ir_dim(b, 1), ir_dim(b, 1));
    return ir_fold(b, parameter) ?: parameter;
}

// Parameters that vary by block would become as large as their tensor.
static struct value *past_view(struct builder *b, const struct node *view, struct quantized x)
{
    const struct value *result = view->outputs[0];
    if (axes_of(x) && (shape_fixed_count(&x.value->shape) < 0 || shape_fixed_count(&result->shape) < 0))
        return NULL;
    if (__builtin_popcount(axes_of(x)) > 1 &&
        viewed_axes(b, view, axes_of(x)) == varying_axes(result, result->shape.rank))
        return NULL;
    return ir_dequantize(b, (struct quantized){node_repeat(b, view, 1, &x.value),
                                               view_parameter(b, view, x.scale),
                                               view_parameter(b, view, x.zero)});
}

// Zeros become zero points. A pad has one filling, so several are selected afterwards, and only in weights.
static struct value *past_pad(struct builder *b, const struct node *pad, struct quantized x)
{
    bool is_one = x.zero->shape.rank == 0;
    if (!value_is_number(pad->inputs[1], 0) || axes_of(x) >> pad->attributes.axis & 1 ||
        !(is_one || x.value->foldable))
        return NULL;
    struct value *inside[] = {ir_broadcast(b, ir_integer(b, INGOT_BOOL, 1), &x.value->shape),
                              ir_integer(b, INGOT_BOOL, 0)};
    x.value =
        node_repeat(b, pad, 2, (struct value *[]){x.value, is_one ? x.zero : ir_integer(b, x.zero->type, 0)});
    if (!is_one)
        x.value = ir_select(b, node_repeat(b, pad, 2, inside), x.value, x.zero);
    return ir_dequantize(b, x);
}

static struct value *past_gather(struct builder *b, const struct node *gather, struct quantized x)
{
    struct node *picked = node_copy(b, gather, gather->input_count, gather->inputs);
    picked->inputs[0] = x.value;
    x.value = node_finish(b, picked);
    return ir_dequantize(b, x);
}

// ---- Into heavy ops ----

static bool has_overhang(const struct node *pool)
{
    const struct window_attributes *window = &pool->attributes.window;
    for (int i = 0, axes = pool->dim_count / 2; i < axes; i++) {
        const struct dim *padded =
            dim_add(pool->inputs[0]->shape.dims[2 + i], dim_add(pool->dims[i], pool->dims[axes + i]));
        const struct dim *slack = dim_plus(padded, -(window->kernel[i] - 1) * window->dilation[i] - 1);
        const struct dim *whole = dim_plus(dim_over(slack, window->stride[i]), 1);
        whole = dim_max(whole, dim_constant(whole->pool, 0));
        if (dim_resolve(pool->outputs[0]->shape.dims[2 + i]) != dim_resolve(whole))
            return true;
    }
    return false;
}

// A window that holds only padding has no maximum and no average, which integers cannot say. A pad that
// depends on the input's size only completes a window that starts or ends inside it, as auto_pad's does.
static bool meets_the_input(const struct node *pool)
{
    const struct window_attributes *window = &pool->attributes.window;
    for (int axis = 0, axes = pool->dim_count / 2; axis < axes; axis++)
        for (int i = axis; i < pool->dim_count; i += axes)
            if (window->dilation[axis] > 1 ? pool->dims[i]->high > 0
                                           : pool->dims[i]->low >= window->kernel[axis])
                return false;
    return true;
}

// How many of each window's taps along an axis lie in the input, or in it and its padding if that counts.
static struct value *count_taps(struct builder *b, const struct node *pool, int axis, bool counts_padding)
{
    const struct window_attributes *window = &pool->attributes.window;
    const struct shape *result = &pool->outputs[0]->shape;
    int64_t kernel = window->kernel[axis], dilation = window->dilation[axis];
    const struct dim *begin = counts_padding ? ir_dim(b, 0) : pool->dims[axis];
    const struct dim *end = dim_add(pool->dims[axis], pool->inputs[0]->shape.dims[2 + axis]);
    end = counts_padding ? dim_add(end, pool->dims[pool->dim_count / 2 + axis]) : end;
    struct value *starts =
        ir_mul(b, ir_iota(b, result->dims[2 + axis]), ir_integer(b, INGOT_INT64, window->stride[axis]));
    struct value *early =
        ir_max(b, ir_sub(b, ir_dim_scalar(b, begin), starts), ir_integer(b, INGOT_INT64, 0));
    struct value *room = ir_sub(b, ir_dim_scalar(b, dim_plus(end, dilation - 1)), starts);
    room =
        ir_min(b, ir_div(b, room, ir_integer(b, INGOT_INT64, dilation)), ir_integer(b, INGOT_INT64, kernel));
    struct shape shape = {1, {result->dims[2 + axis]}};
    while (shape.rank < result->rank - 2 - axis)
        shape_append(&shape, ir_dim(b, 1));
    return ir_reshape(b, ir_cast(b, ir_sub(b, room, early), INGOT_FLOAT32), &shape);
}

// An average is a depthwise convolution with ones, and a division.
static struct value *into_average(struct builder *b, const struct node *pool, struct quantized x)
{
    const struct dim *channels = x.value->shape.dims[1];
    struct shape filters = {2, {channels, ir_dim(b, 1)}};
    double taps = 1;
    bool counts_padding = pool->attributes.window.pooling == POOLING_AVERAGE_PADDED,
         even = !has_overhang(pool);
    for (int i = 0; i < pool->dim_count; i++)
        even &= counts_padding || dim_is(pool->dims[i], 0);
    for (int i = 0; i < pool->dim_count / 2; i++) {
        shape_append(&filters, ir_dim(b, pool->attributes.window.kernel[i]));
        taps *= (double)pool->attributes.window.kernel[i];
    }
    if (!(counts_padding || meets_the_input(pool)) || taps > MOST_POOLED || !dim_is_constant(channels) ||
        dim_value(channels) > SMALL_CONSTANT)
        return NULL;
    struct value *ones = ir_broadcast(b, ir_integer(b, INGOT_INT8, 1), &filters);
    struct value *sums = ir_integer_conv(b, pool, x, (struct quantized){.value = ir_fold(b, ones) ?: ones});
    if (even)
        return ir_scale_sums(b, sums, x.scale, ir_number(b, INGOT_FLOAT32, 1 / taps));
    struct value *divisors = count_taps(b, pool, 0, counts_padding);
    for (int axis = 1; axis < pool->dim_count / 2; axis++)
        divisors = ir_mul(b, divisors, count_taps(b, pool, axis, counts_padding));
    return ir_div(b, ir_dequantize(b, (struct quantized){sums, x.scale, NULL}), divisors);
}

static struct value *into_pool(struct builder *b, const struct node *pool, struct quantized x)
{
    if (pool->attributes.window.pooling != POOLING_MAX)
        return into_average(b, pool, x);
    double scale;
    if (!value_as_number(x.scale, &scale) || !(scale > 0) || !meets_the_input(pool))
        return NULL;
    x.value = ir_byte_max_pool(b, pool, x.value);
    return x.value ? ir_dequantize(b, x) : NULL;
}

static struct value *into_product(struct builder *b, const struct node *node, struct quantized x)
{
    struct quantized w = as_quantized(node->inputs[1], false);
    if (!w.value)
        return NULL;
    int left = x.value->shape.rank - 1, right = w.value->shape.rank - 2;
    bool fits = node->op == OP_MATMUL ? !(axes_of(x) >> left & 1) && !(axes_of(w) >> right & 1)
                                      : axes_of(x) <= 1 && axes_of(w) <= 1;
    return fits ? quantized_product(b, node, x, w) : NULL;
}

// Whether two scales of a tensor of this rank differ by no more than rounding does.
static bool are_alike(struct builder *b, struct value *first, struct value *second, int rank)
{
    unsigned axes[] = {varying_axes(first, rank), varying_axes(second, rank)};
    first = ir_fold(b, first);
    second = ir_fold(b, second);
    if (!first || !second || first->type != INGOT_FLOAT32 || second->type != INGOT_FLOAT32 ||
        (axes[0] && axes[1] && axes[0] != axes[1]))
        return false;
    const float *x = value_data(first), *y = value_data(second);
    for (int64_t i = shape_fixed_count(axes[0] ? &first->shape : &second->shape) - 1; i >= 0; i--)
        if (!(fabsf(x[axes[0] ? i : 0] / y[axes[1] ? i : 0] - 1) <= 0x1p-22F))
            return false;
    return true;
}

static bool fits_in(struct builder *b, struct value *integers, double room)
{
    integers = ir_fold(b, integers);
    const int32_t *numbers = integers ? value_data(integers) : NULL;
    for (int64_t i = 0, count = integers ? shape_fixed_count(&integers->shape) : 0; i < count; i++)
        if (fabs((double)numbers[i]) > room)
            return false;
    return integers != NULL;
}

// A quantiser gives a bias the scale of the sums, so that it can be added to them.
static struct value *add_to_sums(struct builder *b, struct quantized sums, struct quantized bias)
{
    const struct node *product = sums.value ? sums.value->producer : NULL;
    if (!product || !node_is_integer(product) || product->op == OP_POOL || !bias.value ||
        bias.value->type != INGOT_INT32 || !bias.value->foldable || !bias.scale->foldable ||
        !sums.scale->foldable || !value_is_number(sums.zero, 0) || !same_number(sums.zero, bias.zero))
        return NULL;
    double room = INT32_MAX - (double)product_depth(b->module, product)->high * LARGEST_PRODUCT;
    int rank = (int)max_int(sums.value->shape.rank, bias.value->shape.rank);
    if (!are_alike(b, bias.scale, sums.scale, rank) || !fits_in(b, bias.value, room))
        return NULL;
    sums.value = ir_add(b, sums.value, bias.value);
    return ir_dequantize(b, sums);
}

// ---- Quantising again ----

static struct value *requantized(const struct value *x, struct value *scale, struct value *zero)
{
    struct quantized source = as_quantized(x, false);
    double step;
    bool same = is_per_tensor(source) && same_number(source.scale, scale) && same_number(source.zero, zero) &&
                value_as_number(scale, &step) && isnormal((float)step) && isfinite((float)step * UINT8_MAX);
    return same ? source.value : NULL;
}

// Each part is quantised where it is made, so that only bytes are joined.
static struct value *before_concat(struct builder *b, const struct node *concat, struct value *scale,
                                   struct value *zero)
{
    struct value **parts = NEW_ARRAY(b->module->pass_arena, struct value *, concat->input_count);
    for (int i = 0; i < concat->input_count; i++)
        if (!as_quantized(concat->inputs[i], false).value)
            return NULL;
    for (int i = 0; i < concat->input_count; i++)
        parts[i] =
            requantized(concat->inputs[i], scale, zero) ?: ir_quantize(b, concat->inputs[i], scale, zero);
    return node_repeat(b, concat, concat->input_count, parts);
}

static struct value *fold_quantize(struct builder *b, const struct node *node)
{
    struct value *x = node->inputs[0], *scale = node->inputs[1], *zero = node->inputs[2];
    const struct node *concat = sole_use_of(x, OP_CONCAT);
    if (concat && value_is_constant(scale) && value_is_constant(zero) &&
        scale->shape.rank + zero->shape.rank == 0)
        return before_concat(b, concat, scale, zero);
    return requantized(x, scale, zero);
}

static struct value *fold_input(struct builder *b, struct node *node)
{
    if (node->op == OP_QUANTIZE)
        return fold_quantize(b, node);
    struct quantized x = node->input_count ? as_quantized(node->inputs[0], true) : (struct quantized){0};
    if (!x.value)
        return NULL;
    if (node->op == OP_CAST) // of a result that was in half precision
        return node->outputs[0]->type == INGOT_FLOAT32 ? node->inputs[0] : NULL;
    if (node->op == OP_ADD)
        return add_to_sums(b, x, as_quantized(node->inputs[1], true));
    if (node_is_strided_view(node))
        return is_byte(x.value) || x.value->foldable ? past_view(b, node, x) : NULL;
    if (!is_byte(x.value))
        return NULL;
    switch (node->op) {
    case OP_PAD:
        return past_pad(b, node, x);
    case OP_GATHER:
        return is_per_tensor(x) ? past_gather(b, node, x) : NULL;
    case OP_POOL:
        return is_per_tensor(x) ? into_pool(b, node, x) : NULL;
    case OP_MATMUL:
    case OP_CONV:
        return into_product(b, node, x);
    default:
        return NULL;
    }
}

static struct value *fold_node(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    return fold_input(b, node) ?: node->op == OP_MATMUL ? blockwise_product(b, node) : NULL;
}

void fold_dequantize(struct graph *graph)
{
    rewrite_graph(graph, fold_node, NULL);
}
