// Conversions between element types.
#include "compiler/onnx/formulas.h"

// The largest value of a type that casts saturate to, and 0 for the other types.
static double saturation_limit(ingot_type type)
{
    switch (type) {
    case INGOT_FLOAT8_E4M3FN:
        return 448;
    case INGOT_FLOAT8_E4M3FNUZ:
        return 240;
    case INGOT_FLOAT8_E5M2:
    case INGOT_FLOAT8_E5M2FNUZ:
        return 57344;
    case INGOT_FLOAT4_E2M1:
        return 6;
    default:
        return 0;
    }
}

struct value *saturating_cast(struct builder *b, struct value *x, ingot_type type)
{
    double limit = saturation_limit(type);
    if (limit == 0 || x->type == type)
        return ir_cast(b, x, type);
    struct value *wide = x->type == INGOT_FLOAT64 ? x : ir_cast(b, x, INGOT_FLOAT32);
    return ir_cast(b, clamp(b, wide, -limit, limit), type);
}

// float8_e8m0fnu holds only powers of two. It is worked out in float64, where the least of them is normal.
static struct value *cast_to_power_of_two(struct lowering *op, struct value *x, bool saturate)
{
    enum { UP, DOWN, NEAREST };
    struct builder *b = op->builder;
    int mode = attr_choice(op, "round_mode", "up|down|nearest");
    struct value *magnitude = ir_unary(b, OP_ABS, ir_cast(b, x, INGOT_FLOAT64));
    struct value *inside = clamp(b, magnitude, 0x1p-127, 0x1p127);
    struct value *near = ir_cast(b, ir_cast(b, inside, INGOT_FLOAT8_E8M0), INGOT_FLOAT64);
    struct value *result = ir_select(b, ir_less(b, inside, near), times(b, near, 0.5), near);
    struct value *exact = saturate ? inside : magnitude;
    struct value *doubles = mode == UP ? ir_less(b, result, exact)
                                       : ir_less_equal(b, times(b, result, mode == NEAREST ? 1.5 : 2), exact);
    return ir_cast(b, ir_select(b, doubles, times(b, result, 2), result), INGOT_FLOAT8_E8M0);
}

// ONNX leaves the result for a float out of range open. It is 0 here, as in ml_dtypes.
static struct value *cast_to_tiny_integer(struct builder *b, struct value *x, ingot_type type)
{
    double span = 1 << type_bits(type);
    double least = type_is_signed(type) ? -span / 2 : 0;
    x = widened(b, x);
    struct value *above_least = ir_less(b, number_like(b, x, least - 1), x);
    struct value *inside = ir_and(b, above_least, ir_less(b, x, number_like(b, x, least + span)));
    return ir_cast(b, ir_select(b, inside, x, number_like(b, x, 0)), type);
}

static void cast_input(struct lowering *op, ingot_type type)
{
    struct value *x = input(op, 0);
    bool saturate = attr_int(op, "saturate", 1);
    if ((x->type == INGOT_STRING) != (type == INGOT_STRING))
        x = type == INGOT_STRING ? number_to_text(op->builder, x) : text_to_number(op->builder, x, type);
    if (type == INGOT_FLOAT8_E8M0 && x->type != type)
        set_output(op, 0, cast_to_power_of_two(op, x, saturate));
    else if (type_is_float(x->type) && type_is_integer(type) && type_bits(type) < 8)
        set_output(op, 0, cast_to_tiny_integer(op->builder, x, type));
    else
        set_output(op, 0, saturate ? saturating_cast(op->builder, x, type) : ir_cast(op->builder, x, type));
}

static void lower_cast(struct lowering *op)
{
    cast_input(op, attr_type(op, "to", INGOT_UNDEFINED));
}

static void lower_cast_like(struct lowering *op)
{
    cast_input(op, input(op, 1)->type);
}

static const struct operator_row operators[] = {
    {STANDARD, "Cast", 6, NEWEST, lower_cast, 0},
    {STANDARD, "CastLike", 15, NEWEST, lower_cast_like, 0},
};
FAMILY(cast, operators);
