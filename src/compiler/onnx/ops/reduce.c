// Reductions, and the operators that are a reduction with a map around it.
#include <math.h>

#include "compiler/onnx/formulas.h"

enum formula { SUM, PRODUCT, MAXIMUM, MINIMUM, MEAN, L1, SUM_OF_SQUARES, L2, LOG_SUM, LOG_SUM_EXP };

// An infinite maximum is not subtracted, since that would give NaN.
static struct value *log_sum_exp(struct builder *b, struct value *x, unsigned axes)
{
    struct value *peak = ir_reduce(b, REDUCE_MAX, x, axes);
    struct value *finite = ir_less(b, ir_unary(b, OP_ABS, peak), number_like(b, x, INFINITY));
    struct value *shift = zero_unless(b, finite, peak);
    struct value *sum = ir_reduce(b, REDUCE_SUM, ir_unary(b, OP_EXP, ir_sub(b, x, shift)), axes);
    return ir_add(b, ir_unary(b, OP_LOG, sum), shift);
}

static struct value *reduce(struct builder *b, enum formula formula, struct value *x, unsigned axes)
{
    if (formula >= L2 && !type_is_float(x->type))
        x = ir_cast(b, x, INGOT_FLOAT64);
    switch (formula) {
    case PRODUCT:
        return ir_reduce(b, REDUCE_PRODUCT, x, axes);
    case MAXIMUM:
        return ir_reduce(b, REDUCE_MAX, x, axes);
    case MINIMUM:
        return ir_reduce(b, REDUCE_MIN, x, axes);
    case MEAN:
        return mean_over(b, type_is_signed(x->type) ? ir_cast(b, x, INGOT_INT64) : widened(b, x), axes);
    case L1:
        return ir_reduce(b, REDUCE_SUM, ir_unary(b, OP_ABS, x), axes);
    case SUM_OF_SQUARES:
        return ir_reduce(b, REDUCE_SUM, ir_mul(b, x, x), axes);
    case L2:
        return ir_unary(b, OP_SQRT, reduce(b, SUM_OF_SQUARES, x, axes));
    case LOG_SUM:
        return ir_unary(b, OP_LOG, ir_reduce(b, REDUCE_SUM, x, axes));
    case LOG_SUM_EXP:
        return log_sum_exp(b, x, axes);
    default:
        return ir_reduce(b, REDUCE_SUM, x, axes);
    }
}

static void set_reduced(struct lowering *op, struct value *y, unsigned axes)
{
    set_output(op, 0, attr_int(op, "keepdims", 1) ? y : ir_squeeze(op->builder, y, axes));
}

static void lower_reduce(struct lowering *op)
{
    struct value *x = input(op, 0);
    unsigned axes = 0;
    struct ints listed = static_axes(op, "axes", 1);
    for (int i = 0; i < listed.count; i++)
        axes |= one_axis(x, listed.items[i]);
    if (axes == 0 && !attr_int(op, "noop_with_empty_axes", 0))
        axes = axes_between(0, x->shape.rank);
    set_reduced(op, as_result(op->builder, reduce(op->builder, op->variant, x, axes), x->type), axes);
}

static void lower_global_pool(struct lowering *op)
{
    struct value *x = input_of_rank(op, 0, 2, MAX_RANK);
    set_result(op, reduce(op->builder, op->variant, x, axes_between(2, x->shape.rank)));
}

// The first or last position that holds the extreme. NaN counts as the extreme, as in NumPy.
static struct value *position_of(struct builder *b, enum reduction extreme, struct value *x, int axis,
                                 bool last)
{
    const struct dim *size = x->shape.dims[axis];
    struct value *found = ir_equal(b, x, ir_reduce(b, extreme, x, 1U << axis));
    if (type_is_float(x->type))
        found = ir_or(b, found, is_nan(b, x));
    ingot_type type = size->high <= INT32_MAX ? INGOT_INT32 : INGOT_INT64;
    struct value *at = ir_cast(b, positions(b, size, axis, x->shape.rank), type);
    struct value *nowhere = size_as(b, last ? ir_dim(b, 0) : size, type);
    struct value *chosen =
        ir_reduce(b, last ? REDUCE_MAX : REDUCE_MIN, ir_select(b, found, at, nowhere), 1U << axis);
    return ir_cast(b, chosen, INGOT_INT64);
}

static void lower_arg_extreme(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    int axis = axis_index(attr_int(op, "axis", 0), x->shape.rank);
    const struct dim *rows = count_over(b, x, ~(1U << axis));
    ir_require(b, dim_max(dim_less(ir_dim(b, 0), x->shape.dims[axis]), dim_less(rows, ir_dim(b, 1))),
               "its axis is empty", NULL, NULL);
    set_reduced(op, position_of(b, op->variant, x, axis, attr_int(op, "select_last_index", 0)), 1U << axis);
}

// Before opset 13, these work on every axis from `axis` on.
static unsigned softmax_axes(struct lowering *op, const struct value *x)
{
    return op->opset < 13 ? axes_from(x, attr_int(op, "axis", x->shape.rank > 1))
                          : one_axis(x, attr_int(op, "axis", -1));
}

struct value *softmax(struct builder *b, struct value *x, unsigned axes)
{
    struct value *e = ir_unary(b, OP_EXP, ir_sub(b, x, ir_reduce(b, REDUCE_MAX, x, axes)));
    return ir_mul(b, e, reciprocal(b, ir_reduce(b, REDUCE_SUM, e, axes)));
}

// The maximum's own term, which is 1, stays out of the sum, so that a log-probability near 0 keeps its
// digits.
struct value *log_softmax(struct builder *b, struct value *x, unsigned axes)
{
    struct value *zero = number_like(b, x, 0);
    struct value *shifted = ir_sub(b, x, ir_reduce(b, REDUCE_MAX, x, axes));
    struct value *is_peak = ir_equal(b, shifted, zero);
    struct value *peaks = ir_reduce(b, REDUCE_SUM, ir_select(b, is_peak, number_like(b, x, 1), zero), axes);
    struct value *rest =
        ir_reduce(b, REDUCE_SUM, ir_select(b, is_peak, zero, ir_unary(b, OP_EXP, shifted)), axes);
    return ir_sub(b, shifted, ir_unary(b, OP_LOG1P, ir_add(b, plus(b, peaks, -1), rest)));
}

enum { PROBABILITY, LOGARITHM };

static void lower_softmax(struct lowering *op)
{
    struct value *x = input(op, 0);
    set_output(op, 0,
               (op->variant == LOGARITHM ? log_softmax : softmax)(op->builder, x, softmax_axes(op, x)));
}

static void lower_hardmax(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    unsigned axes = softmax_axes(op, x);
    int axis = __builtin_ctz(axes);
    struct shape rows = x->shape;
    rows.rank = op->opset < 13 ? axis + 1 : rows.rank;
    rows.dims[axis] = count_over(b, x, axes);
    struct value *first = position_of(b, REDUCE_MAX, ir_reshape(b, x, &rows), axis, false);
    struct value *hot = ir_equal(b, first, positions(b, rows.dims[axis], axis, rows.rank));
    set_output(op, 0, ir_reshape(b, ir_cast(b, hot, x->type), &x->shape));
}

static const struct operator_row operators[] = {
    {STANDARD, "ArgMax", 1, NEWEST, lower_arg_extreme, REDUCE_MAX},
    {STANDARD, "ArgMin", 1, NEWEST, lower_arg_extreme, REDUCE_MIN},
    {STANDARD, "GlobalAveragePool", 1, NEWEST, lower_global_pool, MEAN},
    {STANDARD, "GlobalMaxPool", 1, NEWEST, lower_global_pool, MAXIMUM},
    {STANDARD, "Hardmax", 1, NEWEST, lower_hardmax, 0},
    {STANDARD, "LogSoftmax", 1, NEWEST, lower_softmax, LOGARITHM},
    {STANDARD, "ReduceL1", 1, NEWEST, lower_reduce, L1},
    {STANDARD, "ReduceL2", 1, NEWEST, lower_reduce, L2},
    {STANDARD, "ReduceLogSum", 1, NEWEST, lower_reduce, LOG_SUM},
    {STANDARD, "ReduceLogSumExp", 1, NEWEST, lower_reduce, LOG_SUM_EXP},
    {STANDARD, "ReduceMax", 1, NEWEST, lower_reduce, MAXIMUM},
    {STANDARD, "ReduceMean", 1, NEWEST, lower_reduce, MEAN},
    {STANDARD, "ReduceMin", 1, NEWEST, lower_reduce, MINIMUM},
    {STANDARD, "ReduceProd", 1, NEWEST, lower_reduce, PRODUCT},
    {STANDARD, "ReduceSum", 1, NEWEST, lower_reduce, SUM},
    {STANDARD, "ReduceSumSquare", 1, NEWEST, lower_reduce, SUM_OF_SQUARES},
    {STANDARD, "Softmax", 1, NEWEST, lower_softmax, PROBABILITY},
};
FAMILY(reduce, operators);
