// Random operators. With a `seed` a node gives the same numbers on every run, and without one, new numbers.
#include <math.h>
#include <string.h>

#include "compiler/onnx/builtin.h"

enum { NORMAL = 1, LIKE_INPUT = 2 };

// In [0, 1), as float64 if that is the type and otherwise float32. A node's streams are independent.
static struct value *uniform(struct lowering *op, ingot_type type, const struct shape *shape, uint64_t stream)
{
    // Dropout's seed is an integer, and the others' are floats.
    const struct onnx_attribute *given = attr_any(op, "seed");
    struct seeding seeding = {.fresh = !given};
    if (given && given->kind == ATTRIBUTE_INT) {
        seeding.seed = (uint64_t)attr_int(op, "seed", 0);
    } else {
        double seed = attr_float(op, "seed", 0);
        memcpy(&seeding.seed, &seed, sizeof seed);
    }
    seeding.seed += stream;
    type = type == INGOT_FLOAT64 ? type : INGOT_FLOAT32;
    struct builtin_request call = {&uniform_kernel, {NULL}, {type}, {*shape}, PARAMETERS(seeding)};
    return call_builtin(op->builder, &call)[0];
}

// Box and Muller's method.
static struct value *normal(struct lowering *op, ingot_type type, const struct shape *shape)
{
    struct builder *b = op->builder;
    struct value *above_zero = plus(b, ir_unary(b, OP_NEG, uniform(op, type, shape, 0)), 1);
    struct value *radius = ir_unary(b, OP_SQRT, times(b, ir_unary(b, OP_LOG, above_zero), -2));
    return ir_mul(b, radius, ir_unary(b, OP_COS, times(b, uniform(op, type, shape, 1), 2 * M_PI)));
}

static void lower_random(struct lowering *op)
{
    struct builder *b = op->builder;
    bool is_like = op->variant & LIKE_INPUT;
    struct shape shape = is_like ? input(op, 0)->shape : attr_shape(op, "shape");
    ingot_type type = attr_type(op, "dtype", is_like ? input(op, 0)->type : INGOT_FLOAT32);
    if (!type_is_float(type))
        invalid("its result must be of floats, but would be of %s", type_name(type));
    double low = attr_float(op, "low", 0);
    struct value *y =
        op->variant & NORMAL
            ? plus(b, times(b, normal(op, type, &shape), attr_float(op, "scale", 1)),
                   attr_float(op, "mean", 0))
            : plus(b, times(b, uniform(op, type, &shape, 0), attr_float(op, "high", 1) - low), low);
    set_output(op, 0, ir_cast(b, y, type));
}

static void lower_bernoulli(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *probabilities = widened(b, of_floats(input(op, 0), "its probabilities"));
    struct value *hits =
        ir_less(b, uniform(op, probabilities->type, &probabilities->shape, 0), probabilities);
    set_output(op, 0, ir_cast(b, hits, attr_type(op, "dtype", input(op, 0)->type)));
}

static void lower_multinomial(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *logs = ir_cast(b, of_floats(input_of_rank(op, 0, 2, 2), "its input"), INGOT_FLOAT64);
    struct value *weights = ir_unary(b, OP_EXP, ir_sub(b, logs, ir_reduce(b, REDUCE_MAX, logs, 1U << 1)));
    struct shape shape = {2, {logs->shape.dims[0], as_size(b, ir_dim(b, attr_int(op, "sample_size", 1)))}};
    struct builtin_request call = {.kernel = &draw_classes_kernel,
                                   {running_sum(b, weights, 1), uniform(op, INGOT_FLOAT64, &shape, 0)},
                                   {INGOT_INT64},
                                   {shape}};
    set_output(op, 0, ir_cast(b, call_builtin(b, &call)[0], attr_type(op, "dtype", INGOT_INT32)));
}

static void drop_out(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    struct value *wide = widened(b, x);
    struct value *ratio =
        optional_input(op, 1) ? ir_cast(b, scalar_input(op, 1), wide->type) : number_like(b, wide, 0.5);
    struct value *kept = ir_less_equal(b, ratio, uniform(op, wide->type, &x->shape, 0));
    struct value *scale = reciprocal(b, plus(b, ir_unary(b, OP_NEG, ratio), 1));
    set_result(op, zero_unless(b, kept, ir_mul(b, wide, scale)));
    set_output(op, 1, kept);
}

static void lower_dropout(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *training = optional_input(op, 2);
    if (training && static_number(op, training, "its training mode") != 0) {
        drop_out(op, of_floats(x, "its input"));
        return;
    }
    set_output(op, 0, x);
    if (wants_output(op, 1))
        set_output(op, 1, ir_broadcast(b, ir_number(b, op->opset < 10 ? x->type : INGOT_BOOL, 1), &x->shape));
}

static const struct operator_row operators[] = {
    {STANDARD, "Bernoulli", 15, NEWEST, lower_bernoulli, 0},
    {STANDARD, "Dropout", 1, NEWEST, lower_dropout, 0},
    {STANDARD, "Multinomial", 7, NEWEST, lower_multinomial, 0},
    {STANDARD, "RandomNormal", 1, NEWEST, lower_random, NORMAL},
    {STANDARD, "RandomNormalLike", 1, NEWEST, lower_random, NORMAL | LIKE_INPUT},
    {STANDARD, "RandomUniform", 1, NEWEST, lower_random, 0},
    {STANDARD, "RandomUniformLike", 1, NEWEST, lower_random, LIKE_INPUT},
};
FAMILY(random, operators);
