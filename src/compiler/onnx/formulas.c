// Small steps that lowerings share.
#include "compiler/onnx/formulas.h"

#include <math.h>

struct value *number_like(struct builder *b, const struct value *x, double number)
{
    return ir_number(b, x->type, number);
}

struct value *plus(struct builder *b, struct value *x, double number)
{
    return ir_add(b, x, number_like(b, x, number));
}

struct value *times(struct builder *b, struct value *x, double number)
{
    return number == 1 ? x : ir_mul(b, x, number_like(b, x, number));
}

struct value *reciprocal(struct builder *b, struct value *x)
{
    return ir_div(b, number_like(b, x, 1), as_divisor(b, x));
}

struct value *clamp(struct builder *b, struct value *x, double low, double high)
{
    struct value *raised = ir_max(b, x, number_like(b, x, low));
    return ir_min(b, raised, number_like(b, x, high));
}

struct value *is_nan(struct builder *b, struct value *x)
{
    return ir_unary(b, OP_NOT, ir_equal(b, x, x));
}

struct value *as_divisor(struct builder *b, struct value *x)
{
    if (!type_is_integer(x->type))
        return x;
    return ir_guard(b, ir_unary(b, OP_NOT, ir_equal(b, x, number_like(b, x, 0))), x, FAULT_DIVISION_BY_ZERO);
}

struct value *as_natural(struct builder *b, struct value *ids)
{
    return ir_guard(b, ir_less_equal(b, number_like(b, ids, 0), ids), ids, FAULT_NEGATIVE_ID);
}

struct value *rows_at(struct builder *b, struct value *table, struct value *ids)
{
    return ir_gather(b, table, as_natural(b, ids), 0);
}

struct value *as_result(struct builder *b, struct value *x, ingot_type type)
{
    if (type_is_float(x->type) && type_is_integer(type)) {
        struct value *finite = ir_less(b, ir_unary(b, OP_ABS, x), number_like(b, x, INFINITY));
        x = ir_guard(b, finite, x, FAULT_NO_INTEGER_RESULT);
    }
    return ir_cast(b, x, type);
}

struct value *widened(struct builder *b, struct value *x)
{
    return type_is_float(x->type) && type_bits(x->type) < 32 ? ir_cast(b, x, INGOT_FLOAT32) : x;
}

struct value *along_axis(struct builder *b, struct value *vector, int axis, int rank)
{
    if (vector->shape.rank != 1)
        invalid("expected a vector, but found the shape %s", shape_text(b->module, &vector->shape));
    struct shape shape = {0};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, i == axis ? vector->shape.dims[0] : ir_dim(b, 1));
    return ir_reshape(b, vector, &shape);
}

struct value *positions(struct builder *b, const struct dim *count, int axis, int rank)
{
    return along_axis(b, ir_iota(b, count), axis, rank);
}

struct value *within_shape(struct builder *b, struct value *x, const struct shape *shape)
{
    int skipped = shape->rank - x->shape.rank;
    if (skipped < 0)
        invalid("the shape %s does not broadcast to %s", shape_text(b->module, &x->shape),
                shape_text(b->module, shape));
    struct shape target = x->shape;
    for (int i = 0; i < target.rank; i++) {
        const struct dim *wanted = shape->dims[skipped + i];
        target.dims[i] = dim_resolve(target.dims[i]);
        if (dim_is_constant(target.dims[i]) && !dim_is(target.dims[i], 1))
            ir_require_equal(b, target.dims[i], wanted, "a size of {} does not broadcast to {}");
        else if (!dim_is_constant(target.dims[i]))
            target.dims[i] = wanted;
    }
    return shape_equal(&target, &x->shape) ? x : ir_broadcast(b, x, &target);
}

struct value *swap_axes(struct builder *b, struct value *x, int first, int second)
{
    int axes[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++)
        axes[i] = i;
    axes[first] = second;
    axes[second] = first;
    return ir_permute(b, x, axes);
}

struct value *slice_from(struct builder *b, struct value *x, int axis, const struct dim *start,
                         const struct dim *count)
{
    return ir_slice(b, x, axis, start, count, ir_dim(b, 1));
}

const struct dim *count_over(struct builder *b, const struct value *x, unsigned axes)
{
    const struct dim *count = ir_dim(b, 1);
    for (int i = 0; i < x->shape.rank; i++)
        if (axes >> i & 1)
            count = dim_mul(count, x->shape.dims[i]);
    return count;
}

struct value *mean_over(struct builder *b, struct value *x, unsigned axes)
{
    struct value *sum = ir_reduce(b, REDUCE_SUM, x, axes);
    const struct dim *count = count_over(b, x, axes);
    if (type_is_integer(x->type))
        ir_require(b, dim_max(dim_less(ir_dim(b, 0), count), dim_less(count_over(b, x, ~axes), ir_dim(b, 1))),
                   "the mean of no integers is a division by zero", NULL, NULL);
    return ir_div(b, sum, ir_cast(b, ir_dim_scalar(b, count), x->type));
}
