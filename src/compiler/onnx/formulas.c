// Arithmetic that lowerings share.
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

struct value *is_zero(struct builder *b, struct value *x)
{
    return ir_equal(b, x, number_like(b, x, 0));
}

struct value *zero_unless(struct builder *b, struct value *condition, struct value *x)
{
    return ir_select(b, condition, x, number_like(b, x, 0));
}

struct value *one_if_zero(struct builder *b, struct value *x)
{
    return ir_select(b, is_zero(b, x), number_like(b, x, 1), x);
}

struct value *size_as(struct builder *b, const struct dim *size, ingot_type type)
{
    return ir_cast(b, ir_dim_scalar(b, size), type);
}

struct value *plus_input(struct lowering *op, struct value *x, int index)
{
    struct builder *b = op->builder;
    struct value *addend = optional_input(op, index);
    return addend ? ir_add(b, x, within_shape(b, ir_cast(b, addend, x->type), &x->shape)) : x;
}

struct value *as_divisor(struct builder *b, struct value *x)
{
    if (!type_is_integer(x->type))
        return x;
    return ir_guard(b, ir_unary(b, OP_NOT, is_zero(b, x)), x, FAULT_DIVISION_BY_ZERO);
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
    return narrowed(b, x, type);
}

struct value *widened(struct builder *b, struct value *x)
{
    return x && type_is_float(x->type) && type_bits(x->type) < 32 ? ir_cast(b, x, INGOT_FLOAT32) : x;
}

struct value *narrowed(struct builder *b, struct value *x, ingot_type type)
{
    struct value *result = ir_cast(b, x, type);
    if (x->type == INGOT_FLOAT32 && type_is_half(type) && value_made_by(result, OP_CAST))
        result->producer->attributes.need_not_round = true;
    return result;
}

const struct dim *count_over(struct builder *b, const struct value *x, unsigned axes)
{
    const struct dim *count = ir_dim(b, 1);
    for (int i = 0; i < x->shape.rank; i++)
        if (axes >> i & 1)
            count = dim_mul(count, x->shape.dims[i]);
    return count;
}

struct value *reduce_away(struct builder *b, enum reduction kind, struct value *x, unsigned axes)
{
    return ir_squeeze(b, ir_reduce(b, kind, x, axes), axes);
}

struct value *mean_over(struct builder *b, struct value *x, unsigned axes)
{
    struct value *sum = ir_reduce(b, REDUCE_SUM, x, axes);
    const struct dim *count = count_over(b, x, axes);
    if (type_is_integer(x->type))
        ir_require(b, dim_max(dim_less(ir_dim(b, 0), count), dim_less(count_over(b, x, ~axes), ir_dim(b, 1))),
                   "the mean of no integers is a division by zero", NULL, NULL);
    return ir_div(b, sum, size_as(b, count, x->type));
}
