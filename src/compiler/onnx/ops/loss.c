// The classification losses.
#include "compiler/onnx/builtin.h"

enum loss_reduction { LOSS_MEAN, LOSS_SUM, LOSS_NONE };

static struct value *total(struct builder *b, struct value *x)
{
    return reduce_away(b, REDUCE_SUM, x, axes_between(0, x->shape.rank));
}

// Along axis 1.
static struct value *at_labels(struct builder *b, struct value *x, struct value *labels)
{
    int from[MAX_RANK] = {0, FROM_INDEX};
    for (int i = 2; i < x->shape.rank; i++)
        from[i] = i - 1;
    return ir_index(b, x, from, &labels, &labels->shape);
}

static struct value *likelihood_loss(struct lowering *op, struct value *logs)
{
    struct builder *b = op->builder;
    struct shape shape = {1, {logs->shape.dims[0]}};
    for (int i = 2; i < logs->shape.rank; i++)
        shape_append(&shape, logs->shape.dims[i]);
    struct value *labels = with_shape(b, as_indices(b, input(op, 1), "its labels"), &shape, "its labels");
    struct value *ignored = ir_number(b, INGOT_BOOL, 0);
    if (attr_any(op, "ignore_index"))
        ignored = ir_equal(b, labels, ir_integer(b, INGOT_INT64, attr_int(op, "ignore_index", 0)));
    labels = ir_select(b, ignored, number_like(b, labels, 0), labels);

    struct value *weights = ir_broadcast(b, number_like(b, logs, 1), &labels->shape);
    if (optional_input(op, 2)) {
        with_shape(b, input(op, 2), &(struct shape){1, {logs->shape.dims[1]}}, "its weights");
        weights = ir_gather(b, input(op, 2), labels, 0);
    }
    struct value *zero = number_like(b, logs, 0);
    struct value *weighted = ir_mul(b, ir_unary(b, OP_NEG, at_labels(b, logs, labels)), weights);
    struct value *losses = ir_select(b, ignored, zero, weighted);
    enum loss_reduction reduction = attr_choice(op, "reduction", "mean|sum|none");
    if (reduction == LOSS_MEAN)
        return ir_div(b, total(b, losses), total(b, ir_select(b, ignored, zero, weights)));
    return reduction == LOSS_SUM ? total(b, losses) : losses;
}

static void lower_likelihood_loss(struct lowering *op)
{
    set_output(op, 0, likelihood_loss(op, of_floats(input_of_rank(op, 0, 2, MAX_RANK), "its input")));
}

static void lower_cross_entropy_loss(struct lowering *op)
{
    struct value *scores = of_floats(input_of_rank(op, 0, 2, MAX_RANK), "its scores");
    struct value *logs = log_softmax(op->builder, scores, 1U << 1);
    set_output(op, 0, likelihood_loss(op, logs));
    set_output(op, 1, logs);
}

static const struct operator_row operators[] = {
    {STANDARD, "NegativeLogLikelihoodLoss", 12, NEWEST, lower_likelihood_loss, 0},
    {STANDARD, "SoftmaxCrossEntropyLoss", 12, NEWEST, lower_cross_entropy_loss, 0},
};
FAMILY(loss, operators);
