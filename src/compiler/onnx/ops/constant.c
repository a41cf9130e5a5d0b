// Operators that make a tensor from attributes and shapes, or pass one on.
#include <math.h>

#include "compiler/onnx/formulas.h"

static void lower_constant(struct lowering *op)
{
    struct value *x =
        attr_constant(op, attr_any(op, "value") ? "value" : "sparse_value", ATTRIBUTE_TENSOR, false);
    x = x ?: attr_constant(op, "value_float", ATTRIBUTE_FLOAT, false);
    x = x ?: attr_constant(op, "value_int", ATTRIBUTE_INT, false);
    x = x ?: attr_constant(op, "value_floats", ATTRIBUTE_FLOAT, true);
    x = x ?: attr_constant(op, "value_ints", ATTRIBUTE_INT, true);
    x = x ?: attr_constant(op, "value_string", ATTRIBUTE_STRING, false);
    x = x ?: attr_constant(op, "value_strings", ATTRIBUTE_STRING, true);
    if (!x)
        invalid("expected an attribute with its value, but found none");
    set_output(op, 0, x);
}

static void lower_constant_of_shape(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *fill =
        attr_constant(op, "value", ATTRIBUTE_TENSOR, false) ?: ir_number(b, INGOT_FLOAT32, 0);
    struct shape shape = shape_from(op, input(op, 0));
    set_output(op, 0, ir_broadcast(b, ir_reshape(b, fill, &(struct shape){0}), &shape));
}

static int clamped_axis(int64_t axis, int rank)
{
    return (int)min_int(max_int(axis < 0 ? axis + rank : axis, 0), rank);
}

static void lower_shape(struct lowering *op)
{
    const struct shape *shape = &input(op, 0)->shape;
    int start = clamped_axis(attr_int(op, "start", 0), shape->rank);
    int end = clamped_axis(attr_int(op, "end", shape->rank), shape->rank);
    struct shape list = shape_of_sizes(op->builder->module, 1, &(int64_t){max_int(end - start, 0)});
    set_output(op, 0, ir_dims(op->builder, INGOT_INT64, &list, shape->dims + start));
}

static void lower_size(struct lowering *op)
{
    set_output(op, 0, ir_dim_scalar(op->builder, shape_count(op->builder->module, &input(op, 0)->shape)));
}

// A float that is known to be a whole number, as exporters make from a size. Otherwise NULL.
static const struct dim *whole_number(struct builder *b, struct value *x)
{
    double number = 0;
    if (value_as_number(x, &number))
        return number == floor(number) && fabs(number) <= MAX_ELEMENTS ? ir_dim(b, (int64_t)number) : NULL;
    const struct node *cast = value_made_by(x, OP_CAST);
    if (!cast || type_bits(x->type) < 32 || !type_is_integer(cast->inputs[0]->type))
        return NULL;
    const struct dim *const *contents = ir_contents(b, cast->inputs[0]);
    return contents ? contents[0] : NULL;
}

static const struct dim *range_count(struct lowering *op, struct value *const *operands)
{
    enum { START, LIMIT, DELTA };
    struct builder *b = op->builder;
    const struct dim *dims[3];
    for (int i = 0; i < 3; i++)
        dims[i] = type_is_float(operands[i]->type) ? whole_number(b, operands[i]) : dim_of(op, operands[i]);
    if (dims[DELTA])
        ir_require(b, dim_not(dim_equal(dims[DELTA], ir_dim(b, 0))), "its step is 0", NULL, NULL);
    if (dims[START] && dims[LIMIT] && dims[DELTA])
        return dim_times(dim_div(dim_sub(dims[START], dims[LIMIT]), dims[DELTA]), -1);

    struct value *distance = ir_cast(b, ir_sub(b, operands[LIMIT], operands[START]), INGOT_FLOAT64);
    struct value *steps = ir_div(b, distance, ir_cast(b, operands[DELTA], INGOT_FLOAT64));
    struct value *count = clamp(b, ir_unary(b, OP_CEIL, steps), 0, 2 * MAX_ELEMENTS);
    return dim_of(op, ir_cast(b, count, INGOT_INT64));
}

static void lower_range(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = widened(b, scalar_input(op, i));
    const struct dim *count = dim_max(range_count(op, operands), ir_dim(b, 0));
    const struct dim *step = whole_number(b, operands[2]);
    if (step)
        expect_steps_between(op, count, operands[0], operands[1], 0, step);
    struct value *offsets = ir_cast(b, ir_iota(b, count), operands[0]->type);
    set_result(op, ir_add(b, ir_mul(b, offsets, operands[2]), operands[0]));
}

// How far each element of the last two axes lies above the main diagonal.
static struct value *diagonal_numbers(struct builder *b, const struct shape *shape)
{
    struct value *rows = positions(b, shape->dims[shape->rank - 2], 0, 2);
    return ir_sub(b, positions(b, shape->dims[shape->rank - 1], 1, 2), rows);
}

static void lower_eye_like(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, 2);
    struct value *k = ir_integer(b, INGOT_INT64, attr_int(op, "k", 0));
    set_output(op, 0,
               ir_cast(b, ir_equal(b, diagonal_numbers(b, &x->shape), k), attr_type(op, "dtype", x->type)));
}

static void lower_trilu(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, MAX_RANK);
    struct value *k = optional_scalar(op, 1) ?: ir_integer(b, INGOT_INT64, 0);
    struct value *diagonal = diagonal_numbers(b, &x->shape);
    struct value *kept =
        attr_int(op, "upper", 1) ? ir_less_equal(b, k, diagonal) : ir_less_equal(b, diagonal, k);
    set_output(op, 0, zero_unless(b, kept, x));
}

static void lower_one_hot(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *indices = ir_cast(b, input_of_rank(op, 0, 0, MAX_RANK - 1), INGOT_INT64);
    const struct dim *depth = as_size(b, dim_of(op, ir_cast(b, input(op, 1), INGOT_INT64)));
    struct value *values = input_of_rank(op, 2, 1, 1);
    ir_require_equal(b, values->shape.dims[0], ir_dim(b, 2), "found {} values where {} are expected");
    int rank = indices->shape.rank + 1;
    int axis = axis_index(attr_int(op, "axis", -1), rank);
    struct value *negative = ir_less(b, indices, number_like(b, indices, 0));
    indices = ir_select(b, negative, ir_add(b, indices, ir_dim_scalar(b, depth)), indices);
    struct value *hot = ir_equal(b, ir_unsqueeze(b, indices, 1U << axis), positions(b, depth, axis, rank));
    struct value *off = first_along(b, values, 0, ir_dim(b, 1));
    struct value *on = slice_from(b, values, 0, ir_dim(b, 1), ir_dim(b, 1));
    set_output(op, 0, ir_select(b, hot, on, off));
}

static void lower_identity(struct lowering *op)
{
    set_output(op, 0, input(op, 0));
}

static const struct operator_row operators[] = {
    {STANDARD, "Constant", 1, NEWEST, lower_constant, 0},
    {STANDARD, "ConstantOfShape", 9, NEWEST, lower_constant_of_shape, 0},
    {STANDARD, "EyeLike", 9, NEWEST, lower_eye_like, 0},
    {STANDARD, "Identity", 1, NEWEST, lower_identity, 0},
    {STANDARD, "OneHot", 9, NEWEST, lower_one_hot, 0},
    {STANDARD, "Range", 11, NEWEST, lower_range, 0},
    {STANDARD, "Shape", 1, NEWEST, lower_shape, 0},
    {STANDARD, "Size", 1, NEWEST, lower_size, 0},
    {STANDARD, "Trilu", 14, NEWEST, lower_trilu, 0},
};
FAMILY(constant, operators);
