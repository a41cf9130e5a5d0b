// Running sums and products.
#include "compiler/onnx/builtin.h"

// Integers wrap, so the low bits of an int64 total serve every narrower type.
static struct value *accumulate(struct builder *b, struct value *x, struct accumulation how)
{
    ingot_type type = type_is_float(x->type) ? of_floats(x, "its input")->type : INGOT_INT64;
    if (how.combination == COMBINE_LOG_ADD)
        type = INGOT_FLOAT64;
    struct builtin_request call = {
        &cumulative_kernel, {ir_cast(b, x, type)}, {type}, {x->shape}, PARAMETERS(how)};
    return ir_cast(b, call_builtin(b, &call)[0], x->type);
}

struct value *running_sum(struct builder *b, struct value *x, int axis)
{
    return accumulate(b, x, (struct accumulation){.combination = COMBINE_ADD, .axis = axis});
}

static void lower_cumulative(struct lowering *op)
{
    struct value *x = input(op, 0);
    struct ints axis = static_ints(op, input(op, 1), "its axis");
    if (axis.count != 1)
        invalid("expected one axis, but found %d", axis.count);
    struct accumulation how = {op->variant, axis_index(axis.items[0], x->shape.rank),
                               attr_int(op, "exclusive", 0) != 0, attr_int(op, "reverse", 0) != 0};
    set_output(op, 0, accumulate(op->builder, x, how));
}

static void lower_log_cum_sum_exp(struct lowering *op)
{
    struct value *x = of_floats(input(op, 0), "its input");
    struct accumulation how = {.combination = COMBINE_LOG_ADD,
                               .axis = axis_index(attr_int(op, "axis", 0), x->shape.rank)};
    set_output(op, 0, accumulate(op->builder, x, how));
}

static const struct operator_row operators[] = {
    {STANDARD, "CumProd", 26, NEWEST, lower_cumulative, COMBINE_MUL},
    {STANDARD, "CumSum", 11, NEWEST, lower_cumulative, COMBINE_ADD},
    {STANDARD, "LogCumSumExp", 29, NEWEST, lower_log_cum_sum_exp, 0},
};
FAMILY(cumulative, operators);
