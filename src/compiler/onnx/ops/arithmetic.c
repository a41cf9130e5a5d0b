// Arithmetic, logic and comparisons, element by element.
#include <math.h>

#include "compiler/onnx/formulas.h"

static void lower_unary(struct lowering *op)
{
    set_output(op, 0, ir_unary(op->builder, op->variant, input(op, 0)));
}

// Before opset 7, the second operand's axes line up with the first's from `axis` on.
static struct value *second_operand(struct lowering *op)
{
    struct value *y = input(op, 1);
    if (op->opset >= 7 || !attr_int(op, "broadcast", 0) || !attr_any(op, "axis"))
        return y;
    int rank = input(op, 0)->shape.rank;
    int axis = axis_index(attr_int(op, "axis", 0), rank);
    return ir_unsqueeze(op->builder, y, axes_between(y->shape.rank, rank - axis));
}

static void lower_binary(struct lowering *op)
{
    set_output(op, 0, ir_binary(op->builder, op->variant, input(op, 0), second_operand(op)));
}

static void lower_div(struct lowering *op)
{
    set_output(op, 0, ir_div(op->builder, input(op, 0), as_divisor(op->builder, second_operand(op))));
}

static void lower_equal(struct lowering *op)
{
    if (input(op, 0)->type == INGOT_STRING)
        set_output(op, 0, text_equal(op->builder, input(op, 0), input(op, 1)));
    else
        lower_binary(op);
}

static void lower_swapped(struct lowering *op)
{
    set_output(op, 0, ir_binary(op->builder, op->variant, second_operand(op), input(op, 0)));
}

static void lower_variadic(struct lowering *op)
{
    struct value *result = input(op, 0);
    for (int i = 1; i < op->input_count; i++)
        result = ir_binary(op->builder, op->variant, result, input(op, i));
    set_output(op, 0, result);
}

static void lower_mean(struct lowering *op)
{
    struct value *sum = lower_as(op, "Sum", NEWEST, op->input_count, op->inputs);
    set_output(op, 0, ir_div(op->builder, sum, number_like(op->builder, sum, op->input_count)));
}

// All but 0 to a negative power.
static struct value *has_integer_power(struct builder *b, struct value *base, struct value *exponent)
{
    struct value *natural = ir_less_equal(b, number_like(b, exponent, 0), exponent);
    double always = 0;
    if (value_as_number(natural, &always) && always != 0)
        return natural;
    return ir_or(b, natural, ir_unary(b, OP_NOT, is_zero(b, base)));
}

// The exponent may have any type, and the result has the base's.
static void lower_pow(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *y = second_operand(op);
    struct value *base = x;
    if (x->type != y->type && type_is_float(x->type))
        base = widened(b, x);
    else if (x->type != y->type)
        base = ir_cast(b, x, type_is_float(y->type) ? INGOT_FLOAT64 : INGOT_INT64);
    if (type_is_integer(base->type) && type_is_signed(y->type))
        base = ir_guard(b, has_integer_power(b, base, y), base, FAULT_DIVISION_BY_ZERO);
    set_output(op, 0, as_result(b, ir_binary(b, OP_POW, base, ir_cast(b, y, base->type)), x->type));
}

// The remainder with the divisor's sign, also when it is zero.
static struct value *float_modulo(struct builder *b, struct value *x, struct value *y)
{
    struct value *zero = number_like(b, x, 0);
    struct value *remainder = ir_binary(b, OP_REM, x, y);
    struct value *negative = ir_less(b, y, zero);
    struct value *opposed = ir_binary(b, OP_XOR, ir_less(b, remainder, zero), negative);
    struct value *moved = ir_select(b, opposed, ir_add(b, remainder, y), remainder);
    struct value *signed_zero = ir_select(b, negative, number_like(b, x, -0.0), zero);
    return ir_select(b, ir_equal(b, remainder, zero), signed_zero, moved);
}

static void lower_mod(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *y = as_divisor(b, input(op, 1));
    if (attr_int(op, "fmod", 0))
        set_output(op, 0, ir_binary(b, OP_REM, x, y));
    else
        set_output(op, 0, type_is_float(x->type) ? float_modulo(b, x, y) : ir_binary(b, OP_MOD, x, y));
}

static void lower_bit_shift(struct lowering *op)
{
    attr_required(op, "direction");
    enum op shift = attr_choice(op, "direction", "LEFT|RIGHT") ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT;
    set_output(op, 0, ir_binary(op->builder, shift, input(op, 0), input(op, 1)));
}

static void lower_reciprocal(struct lowering *op)
{
    set_output(op, 0, reciprocal(op->builder, input(op, 0)));
}

static void lower_sign(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *zero = number_like(b, x, 0);
    struct value *otherwise = ir_select(b, ir_less(b, x, zero), ir_integer(b, x->type, -1), x);
    set_output(op, 0, ir_select(b, ir_less(b, zero, x), number_like(b, x, 1), otherwise));
}

static void lower_is_nan(struct lowering *op)
{
    set_output(op, 0, is_nan(op->builder, widened(op->builder, input(op, 0))));
}

// A sign that is not looked for is compared with NaN, which nothing equals.
static void lower_is_inf(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    struct value *high = number_like(b, x, attr_int(op, "detect_positive", 1) ? INFINITY : NAN);
    struct value *low = number_like(b, x, attr_int(op, "detect_negative", 1) ? -INFINITY : NAN);
    set_output(op, 0, ir_or(b, ir_equal(b, x, high), ir_equal(b, x, low)));
}

static void lower_where(struct lowering *op)
{
    set_output(op, 0, ir_select(op->builder, input(op, 0), input(op, 1), input(op, 2)));
}

static const struct operator_row operators[] = {
    {STANDARD, "Abs", 1, NEWEST, lower_unary, OP_ABS},
    {STANDARD, "Acos", 7, NEWEST, lower_unary, OP_ACOS},
    {STANDARD, "Acosh", 9, NEWEST, lower_unary, OP_ACOSH},
    {STANDARD, "Add", 1, NEWEST, lower_binary, OP_ADD},
    {STANDARD, "And", 1, NEWEST, lower_binary, OP_AND},
    {STANDARD, "Asin", 7, NEWEST, lower_unary, OP_ASIN},
    {STANDARD, "Asinh", 9, NEWEST, lower_unary, OP_ASINH},
    {STANDARD, "Atan", 7, NEWEST, lower_unary, OP_ATAN},
    {STANDARD, "Atanh", 9, NEWEST, lower_unary, OP_ATANH},
    {STANDARD, "BitShift", 11, NEWEST, lower_bit_shift, 0},
    {STANDARD, "BitwiseAnd", 18, NEWEST, lower_binary, OP_AND},
    {STANDARD, "BitwiseNot", 18, NEWEST, lower_unary, OP_NOT},
    {STANDARD, "BitwiseOr", 18, NEWEST, lower_binary, OP_OR},
    {STANDARD, "BitwiseXor", 18, NEWEST, lower_binary, OP_XOR},
    {STANDARD, "Ceil", 1, NEWEST, lower_unary, OP_CEIL},
    {STANDARD, "Cos", 7, NEWEST, lower_unary, OP_COS},
    {STANDARD, "Cosh", 9, NEWEST, lower_unary, OP_COSH},
    {STANDARD, "Div", 1, NEWEST, lower_div, 0},
    {STANDARD, "Equal", 1, NEWEST, lower_equal, OP_EQUAL},
    {STANDARD, "Erf", 9, NEWEST, lower_unary, OP_ERF},
    {STANDARD, "Exp", 1, NEWEST, lower_unary, OP_EXP},
    {STANDARD, "Expm1", 29, NEWEST, lower_unary, OP_EXPM1},
    {STANDARD, "Floor", 1, NEWEST, lower_unary, OP_FLOOR},
    {STANDARD, "Greater", 1, NEWEST, lower_swapped, OP_LESS},
    {STANDARD, "GreaterOrEqual", 12, NEWEST, lower_swapped, OP_LESS_EQUAL},
    {STANDARD, "IsInf", 10, NEWEST, lower_is_inf, 0},
    {STANDARD, "IsNaN", 9, NEWEST, lower_is_nan, 0},
    {STANDARD, "Less", 1, NEWEST, lower_binary, OP_LESS},
    {STANDARD, "LessOrEqual", 12, NEWEST, lower_binary, OP_LESS_EQUAL},
    {STANDARD, "Log", 1, NEWEST, lower_unary, OP_LOG},
    {STANDARD, "Log1p", 29, NEWEST, lower_unary, OP_LOG1P},
    {STANDARD, "Max", 1, NEWEST, lower_variadic, OP_MAX},
    {STANDARD, "Mean", 1, NEWEST, lower_mean, 0},
    {STANDARD, "Min", 1, NEWEST, lower_variadic, OP_MIN},
    {STANDARD, "Mod", 10, NEWEST, lower_mod, 0},
    {STANDARD, "Mul", 1, NEWEST, lower_binary, OP_MUL},
    {STANDARD, "Neg", 1, NEWEST, lower_unary, OP_NEG},
    {STANDARD, "Not", 1, NEWEST, lower_unary, OP_NOT},
    {STANDARD, "Or", 1, NEWEST, lower_binary, OP_OR},
    {STANDARD, "Pow", 1, NEWEST, lower_pow, 0},
    {STANDARD, "Reciprocal", 1, NEWEST, lower_reciprocal, 0},
    {STANDARD, "Round", 11, NEWEST, lower_unary, OP_ROUND},
    {STANDARD, "Sigmoid", 1, NEWEST, lower_unary, OP_SIGMOID},
    {STANDARD, "Sign", 9, NEWEST, lower_sign, 0},
    {STANDARD, "Sin", 7, NEWEST, lower_unary, OP_SIN},
    {STANDARD, "Sinh", 9, NEWEST, lower_unary, OP_SINH},
    {STANDARD, "Sqrt", 1, NEWEST, lower_unary, OP_SQRT},
    {STANDARD, "Sub", 1, NEWEST, lower_binary, OP_SUB},
    {STANDARD, "Sum", 1, NEWEST, lower_variadic, OP_ADD},
    {STANDARD, "Tan", 7, NEWEST, lower_unary, OP_TAN},
    {STANDARD, "Tanh", 1, NEWEST, lower_unary, OP_TANH},
    {STANDARD, "Where", 9, NEWEST, lower_where, 0},
    {STANDARD, "Xor", 1, NEWEST, lower_binary, OP_XOR},
};
FAMILY(arithmetic, operators);
