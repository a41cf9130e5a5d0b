// Activation functions. They are written with exp, log, erf and tanh, which have vector forms.
#include <math.h>
#include <string.h>

#include "compiler/onnx/formulas.h"

static struct value *operand(struct lowering *op)
{
    return widened(op->builder, input(op, 0));
}

// The parameter at this place in the function's list. FusedConv lists them too, and FusedGemm names them.
static double parameter(struct lowering *op, int index, const char *name, double otherwise)
{
    if (!attr_any(op, "activation"))
        return attr_float(op, name, otherwise);
    const struct onnx_attribute *listed = attr_of_kind(op, "activation_params", ATTRIBUTE_FLOAT, true);
    if (listed && index < listed->floats.count)
        return listed->floats.items[index];
    const char *attribute = arena_format(op->arena, "activation_%s", name);
    if (!attr_any(op, attribute))
        invalid("parameter '%s' of %s is required, but is missing", name, attr_string(op, "activation", ""));
    return attr_float(op, attribute, 0);
}

static struct value *relu(struct builder *b, struct value *x)
{
    return ir_max(b, x, number_like(b, x, 0));
}

static struct value *where_negative(struct builder *b, struct value *x, struct value *then)
{
    return ir_select(b, ir_less(b, x, number_like(b, x, 0)), then, x);
}

// max(x, 0) + log(1 + e) with e = exp(-|x|). The last term gives back what rounding 1 + e lost.
static struct value *softplus(struct builder *b, struct value *x)
{
    struct value *e = ir_unary(b, OP_EXP, ir_unary(b, OP_NEG, ir_unary(b, OP_ABS, x)));
    struct value *sum = plus(b, e, 1);
    struct value *logarithm = ir_unary(b, OP_LOG, sum);
    struct value *lost = ir_div(b, ir_sub(b, e, plus(b, sum, -1)), sum);
    return ir_add(b, relu(b, x), ir_add(b, logarithm, lost));
}

static struct value *elu(struct builder *b, struct value *x, double alpha, double rate)
{
    return where_negative(b, x, times(b, plus(b, ir_unary(b, OP_EXP, times(b, x, rate)), -1), alpha));
}

static struct value *hard_sigmoid(struct builder *b, struct value *x, double alpha, double beta)
{
    return clamp(b, plus(b, times(b, x, alpha), beta), 0, 1);
}

static void lower_relu(struct lowering *op)
{
    set_output(op, 0, relu(op->builder, input(op, 0)));
}

// Before opset 11 the bounds are attributes.
static struct value *clip_bound(struct lowering *op, const char *attribute, int index)
{
    if (op->opset < 11 && (attr_any(op, attribute) || attr_any(op, "activation")))
        return number_like(op->builder, input(op, 0), parameter(op, index - 1, attribute, 0));
    return optional_scalar(op, index);
}

static void lower_clip(struct lowering *op)
{
    struct value *x = input(op, 0);
    struct value *low = clip_bound(op, "min", 1);
    struct value *high = clip_bound(op, "max", 2);
    x = low ? ir_max(op->builder, x, low) : x;
    set_output(op, 0, high ? ir_min(op->builder, x, high) : x);
}

static void lower_leaky_relu(struct lowering *op)
{
    struct value *x = operand(op);
    set_result(op, where_negative(op->builder, x, times(op->builder, x, parameter(op, 0, "alpha", 0.01F))));
}

// Before opset 7, a vector of slopes has one for each channel.
static void lower_prelu(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *slope = input(op, 1);
    if (op->opset < 7 && slope->shape.rank == 1 && x->shape.rank > 2)
        slope = along_axis(b, slope, 1, x->shape.rank);
    set_output(op, 0, where_negative(b, x, ir_mul(b, x, slope)));
}

static void lower_thresholded_relu(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = operand(op);
    struct value *above = ir_less(b, number_like(b, x, parameter(op, 0, "alpha", 1)), x);
    set_result(op, zero_unless(b, above, x));
}

static void lower_shrink(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x =
        type_is_float(input(op, 0)->type) ? operand(op) : ir_cast(b, input(op, 0), INGOT_FLOAT64);
    double bias = attr_float(op, "bias", 0);
    double limit = attr_float(op, "lambd", 0.5);
    struct value *above = ir_less(b, number_like(b, x, limit), x);
    struct value *below = ir_less(b, x, number_like(b, x, -limit));
    set_result(op, ir_select(b, below, plus(b, x, bias), zero_unless(b, above, plus(b, x, -bias))));
}

static void lower_elu(struct lowering *op)
{
    set_result(op, elu(op->builder, operand(op), parameter(op, 0, "alpha", 1), 1));
}

static void lower_celu(struct lowering *op)
{
    double alpha = parameter(op, 0, "alpha", 1);
    set_result(op, elu(op->builder, operand(op), alpha, 1 / alpha));
}

static void lower_selu(struct lowering *op)
{
    struct value *y = elu(op->builder, operand(op), parameter(op, 0, "alpha", 1.6732632F), 1);
    set_result(op, times(op->builder, y, parameter(op, 1, "gamma", 1.050701F)));
}

static void lower_hard_sigmoid(struct lowering *op)
{
    set_result(op, hard_sigmoid(op->builder, operand(op), parameter(op, 0, "alpha", 0.2F),
                                parameter(op, 1, "beta", 0.5)));
}

static void lower_hard_swish(struct lowering *op)
{
    struct value *x = operand(op);
    set_result(op, ir_mul(op->builder, x, hard_sigmoid(op->builder, x, 1.0 / 6, 0.5)));
}

static void lower_softplus(struct lowering *op)
{
    set_output(op, 0, softplus(op->builder, input(op, 0)));
}

static void lower_softsign(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    set_output(op, 0, ir_div(b, x, plus(b, ir_unary(b, OP_ABS, x), 1)));
}

// tanh(softplus(x)) is n / (n + 2) with n = e (e + 2) and e = exp(x). From x = 20 on it rounds to 1.
static void lower_mish(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = operand(op);
    struct value *e = ir_unary(b, OP_EXP, ir_min(b, x, number_like(b, x, 20)));
    struct value *n = ir_mul(b, e, plus(b, e, 2));
    set_result(op, ir_mul(b, x, ir_div(b, n, plus(b, n, 2))));
}

enum { ALONE, GATING, BY_TANH, QUICK };

// In a gated unit, the activation multiplies a second input of the same shape.
static struct value *gated(struct lowering *op, struct value *gate)
{
    if (op->variant != GATING)
        return gate;
    struct value *y = input_of_rank(op, 1, gate->shape.rank, gate->shape.rank);
    for (int i = 0; i < y->shape.rank; i++)
        ir_require_equal(op->builder, gate->shape.dims[i], y->shape.dims[i],
                         "the inputs differ in size: {} and {}");
    return ir_mul(op->builder, gate, widened(op->builder, y));
}

struct value *gelu(struct builder *b, struct value *x, bool by_tanh)
{
    struct value *curve;
    if (by_tanh) {
        double scale = sqrt(M_2_PI);
        curve =
            ir_unary(b, OP_TANH, ir_mul(b, x, plus(b, times(b, ir_mul(b, x, x), 0.044715 * scale), scale)));
    } else {
        curve = ir_unary(b, OP_ERF, times(b, x, M_SQRT1_2));
    }
    struct value *gate = plus(b, curve, 1);
    return ir_mul(b, times(b, x, 0.5), gate);
}

// ONNX Runtime's forms may add a bias first.
static void lower_gelu(struct lowering *op)
{
    struct value *x = op->variant == GATING ? operand(op) : plus_input(op, operand(op), 1);
    bool by_tanh = op->variant == BY_TANH || attr_choice(op, "approximate", "none|tanh");
    set_result(op, gated(op, gelu(op->builder, x, by_tanh)));
}

static void lower_swish(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = operand(op);
    double alpha = attr_float(op, "alpha", op->variant == QUICK ? 1.702F : 1);
    set_result(op, gated(op, ir_mul(b, x, ir_unary(b, OP_SIGMOID, times(b, x, alpha)))));
}

struct value *fused_activation(struct lowering *op, struct value *x)
{
    static const char *const standard[] = {
        "Celu", "Clip",    "Elu",      "HardSigmoid", "HardSwish", "LeakyRelu",      "Relu",
        "Selu", "Sigmoid", "Softplus", "Softsign",    "Tanh",      "ThresholdedRelu"};
    struct builder *b = op->builder;
    const char *name = attr_string(op, "activation", "");
    if (!name[0])
        return x;
    for (int i = 0; i < COUNT_OF(standard); i++)
        if (strcmp(name, standard[i]) == 0)
            return lower_as(op, name, strcmp(name, "Clip") == 0 ? 6 : NEWEST, 1, &x);
    bool is_tanh = strcmp(name, "ScaledTanh") == 0;
    if (!is_tanh && strcmp(name, "ParametricSoftplus") != 0)
        unsupported(op, "the activation '%s' is not implemented", name);
    double alpha = parameter(op, 0, "alpha", 1);
    x = times(b, x, parameter(op, 1, "beta", 1));
    return times(b, is_tanh ? ir_unary(b, OP_TANH, x) : softplus(b, x), alpha);
}

static const struct operator_row operators[] = {
    {STANDARD, "Celu", 12, NEWEST, lower_celu, 0},
    {STANDARD, "Clip", 1, NEWEST, lower_clip, 0},
    {STANDARD, "Elu", 1, NEWEST, lower_elu, 0},
    {STANDARD, "GeGLU", 29, NEWEST, lower_gelu, GATING},
    {STANDARD, "Gelu", 20, NEWEST, lower_gelu, ALONE},
    {STANDARD, "HardSigmoid", 1, NEWEST, lower_hard_sigmoid, 0},
    {STANDARD, "HardSwish", 14, NEWEST, lower_hard_swish, 0},
    {STANDARD, "LeakyRelu", 1, NEWEST, lower_leaky_relu, 0},
    {STANDARD, "Mish", 18, NEWEST, lower_mish, 0},
    {STANDARD, "PRelu", 1, NEWEST, lower_prelu, 0},
    {STANDARD, "Relu", 1, NEWEST, lower_relu, 0},
    {STANDARD, "Selu", 6, NEWEST, lower_selu, 0},
    {STANDARD, "Shrink", 9, NEWEST, lower_shrink, 0},
    {STANDARD, "Softplus", 1, NEWEST, lower_softplus, 0},
    {STANDARD, "Softsign", 1, NEWEST, lower_softsign, 0},
    {STANDARD, "SwiGLU", 28, NEWEST, lower_swish, GATING},
    {STANDARD, "Swish", 24, NEWEST, lower_swish, ALONE},
    {STANDARD, "ThresholdedRelu", 1, NEWEST, lower_thresholded_relu, 0},
    {MICROSOFT, "BiasGelu", 1, 1, lower_gelu, ALONE},
    {MICROSOFT, "FastGelu", 1, 1, lower_gelu, BY_TANH},
    {MICROSOFT, "Gelu", 1, 1, lower_gelu, ALONE},
    {MICROSOFT, "QuickGelu", 1, 1, lower_swish, QUICK},
};
FAMILY(activation, operators);
