// Normalisations. Whatever is the same along a row is worked out once, so that each element is only
// multiplied.
#include <inttypes.h>

#include "compiler/onnx/formulas.h"

enum { MAX_LRN_SIZE = 255 };

static double epsilon_of(struct lowering *op)
{
    return attr_float(op, "epsilon", 1e-5F);
}

static struct value *inverse_root(struct builder *b, struct value *variance, double epsilon)
{
    return reciprocal(b, ir_unary(b, OP_SQRT, plus(b, variance, epsilon)));
}

static struct value *mean_square(struct builder *b, struct value *x, unsigned axes)
{
    return mean_over(b, ir_mul(b, x, x), axes);
}

struct normalized normalize_rms(struct builder *b, struct value *x, unsigned axes, double epsilon)
{
    x = widened(b, x);
    struct value *inverse = inverse_root(b, mean_square(b, x, axes), epsilon);
    return (struct normalized){ir_mul(b, x, inverse), NULL, inverse};
}

// The mean is subtracted before squaring, so a large mean does not cancel the variance away.
struct normalized standardize(struct builder *b, struct value *x, unsigned axes, double epsilon)
{
    x = widened(b, x);
    struct value *mean = mean_over(b, x, axes);
    struct normalized result = normalize_rms(b, ir_sub(b, x, mean), axes, epsilon);
    result.mean = mean;
    return result;
}

struct value *scale_and_shift(struct builder *b, struct value *x, struct value *scale, struct value *bias)
{
    x = ir_mul(b, x, within_shape(b, ir_cast(b, scale, x->type), &x->shape));
    return bias ? ir_add(b, x, within_shape(b, ir_cast(b, bias, x->type), &x->shape)) : x;
}

// An input with an element for each channel of x, shaped to broadcast against it.
static struct value *per_channel(struct lowering *op, int index, const struct value *x)
{
    struct builder *b = op->builder;
    struct value *parameter = ir_cast(b, input(op, index), x->type);
    if (x->shape.rank > 1 && parameter->shape.rank > 0)
        ir_require_equal(b, parameter->shape.dims[0], x->shape.dims[1],
                         "a parameter has {} elements for {} channels");
    return ir_unsqueeze(b, parameter, axes_between(parameter->shape.rank, x->shape.rank - 1));
}

static void lower_layer_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct normalized y = standardize(b, x, axes_from(x, attr_int(op, "axis", -1)), epsilon_of(op));
    set_result(op, scale_and_shift(b, y.value, input(op, 1), optional_input(op, 2)));
    ingot_type stash = attr_type(op, "stash_type", INGOT_FLOAT32);
    set_output(op, 1, ir_cast(b, y.mean, stash));
    set_output(op, 2, ir_cast(b, y.inverse_deviation, stash));
}

enum { WITHOUT_STATISTIC, WITH_STATISTIC };

static void lower_rms_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *scale = input(op, 1);
    struct normalized y = normalize_rms(b, x, axes_from(x, attr_int(op, "axis", -1)), epsilon_of(op));
    set_output(op, 0, narrowed(b, scale_and_shift(b, y.value, scale, NULL), scale->type));
    if (op->variant == WITH_STATISTIC)
        set_output(op, 1, ir_cast(b, y.inverse_deviation, attr_type(op, "stash_type", INGOT_FLOAT32)));
}

static void set_running_statistic(struct lowering *op, int output, struct value *current)
{
    struct builder *b = op->builder;
    struct value *old = input(op, output + 2);
    double momentum = attr_float(op, "momentum", 0.9F);
    struct value *kept = times(b, ir_cast(b, old, current->type), momentum);
    struct value *added = times(b, ir_reshape(b, current, &old->shape), 1 - momentum);
    set_output(op, output, ir_cast(b, ir_add(b, kept, added), old->type));
}

static struct value *batch_normalize_training(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    if (wants_output(op, 3) || wants_output(op, 4) || !attr_int(op, "spatial", 1))
        unsupported(op, "saved statistics and spatial=0 are not implemented in training mode");
    unsigned axes = axes_between(0, x->shape.rank) & ~2U;
    struct normalized y = standardize(b, x, axes, epsilon_of(op));
    set_running_statistic(op, 1, y.mean);
    set_running_statistic(op, 2, mean_square(b, ir_sub(b, x, y.mean), axes));
    return scale_and_shift(b, y.value, per_channel(op, 1, x), per_channel(op, 2, x));
}

static struct value *batch_normalize(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    struct value *scale =
        ir_mul(b, per_channel(op, 1, x), inverse_root(b, per_channel(op, 4, x), epsilon_of(op)));
    struct value *shift = ir_sub(b, per_channel(op, 2, x), ir_mul(b, per_channel(op, 3, x), scale));
    return scale_and_shift(b, x, scale, shift);
}

// Before opset 14, it is in training mode when it names more than one output.
static void lower_batch_normalization(struct lowering *op)
{
    struct value *x = widened(op->builder, input_of_rank(op, 0, 1, MAX_RANK));
    bool training = op->opset < 14
                        ? op->output_count > 1 && op->node->outputs.items[1][0] && !attr_int(op, "is_test", 0)
                        : attr_int(op, "training_mode", 0) != 0;
    set_result(op, training ? batch_normalize_training(op, x) : batch_normalize(op, x));
}

static void lower_instance_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, MAX_RANK);
    struct value *y = standardize(b, x, axes_between(2, x->shape.rank), epsilon_of(op)).value;
    set_result(op, scale_and_shift(b, y, per_channel(op, 1, y), per_channel(op, 2, y)));
}

// Before opset 21, the scale and bias have an element for each group, not for each channel.
static void lower_group_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, MAX_RANK);
    const struct dim *groups = ir_dim(b, attr_count(op, "num_groups", 0));
    const struct dim *channels = x->shape.dims[1];
    ir_require(b, dim_equal(dim_mod(channels, groups), ir_dim(b, 0)),
               "{} channels do not divide into {} groups", channels, groups);
    struct value *y = split_axis(b, x, 1, groups, dim_div(channels, groups));
    y = standardize(b, y, axes_from(y, 2), epsilon_of(op)).value;
    if (op->opset >= 21)
        y = ir_reshape(b, y, &x->shape);
    y = scale_and_shift(b, y, per_channel(op, 1, y), per_channel(op, 2, y));
    set_result(op, ir_reshape(b, y, &x->shape));
}

// Dividing by the largest magnitude first keeps the squares from overflowing. A row of zeros stays as it is.
static void lower_lp_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    unsigned axis = one_axis(x, attr_int(op, "axis", -1));
    int64_t p = attr_int(op, "p", 2);
    if (p != 1 && p != 2)
        invalid("expected 1 or 2 in attribute 'p', but found %" PRId64, p);
    struct value *largest = ir_reduce(b, REDUCE_MAX, ir_unary(b, OP_ABS, x), axis);
    struct value *finite = is_zero(b, ir_sub(b, largest, largest));
    x = ir_div(b, x, ir_select(b, finite, one_if_zero(b, largest), number_like(b, x, 1)));
    struct value *sum = ir_reduce(b, REDUCE_SUM, p == 1 ? ir_unary(b, OP_ABS, x) : ir_mul(b, x, x), axis);
    struct value *norm = one_if_zero(b, p == 1 ? sum : ir_unary(b, OP_SQRT, sum));
    set_result(op, ir_mul(b, x, reciprocal(b, norm)));
}

static void lower_mean_variance_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    struct ints listed =
        attr_any(op, "axes") ? attr_ints(op, "axes") : (struct ints){3, (int64_t[]){0, 2, 3}};
    unsigned axes = listed.count ? axis_set(listed, x->shape.rank) : axes_between(0, x->shape.rank);
    struct value *centered = ir_sub(b, x, mean_over(b, x, axes));
    struct value *deviation =
        plus(b, ir_unary(b, OP_SQRT, mean_square(b, centered, axes)), attr_float(op, "epsilon", 1e-9F));
    set_result(op, ir_mul(b, centered, reciprocal(b, deviation)));
}

static void lower_lrn(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input_of_rank(op, 0, 2, MAX_RANK));
    int64_t size = attr_count(op, "size", 0);
    if (size > MAX_LRN_SIZE)
        unsupported(op, "it sums over %" PRId64 " channels, and the limit is %d", size, MAX_LRN_SIZE);
    struct value *squares =
        ir_pad(b, ir_mul(b, x, x), 1, ir_dim(b, (size - 1) / 2), ir_dim(b, size / 2), number_like(b, x, 0));
    struct value *sum = first_along(b, squares, 1, x->shape.dims[1]);
    for (int64_t i = 1; i < size; i++)
        sum = ir_add(b, sum, slice_from(b, squares, 1, ir_dim(b, i), x->shape.dims[1]));
    struct value *base =
        plus(b, times(b, sum, attr_float(op, "alpha", 1e-4F) / (double)size), attr_float(op, "bias", 1));
    struct value *factor =
        ir_unary(b, OP_EXP, times(b, ir_unary(b, OP_LOG, base), -attr_float(op, "beta", 0.75)));
    set_result(op, ir_mul(b, x, factor));
}

static const struct operator_row operators[] = {
    {STANDARD, "BatchNormalization", 1, NEWEST, lower_batch_normalization, 0},
    {STANDARD, "GroupNormalization", 18, NEWEST, lower_group_normalization, 0},
    {STANDARD, "InstanceNormalization", 1, NEWEST, lower_instance_normalization, 0},
    {STANDARD, "LRN", 1, NEWEST, lower_lrn, 0},
    // ONNX Runtime's optimiser wrote this one into models before opset 17 made it standard.
    {STANDARD, "LayerNormalization", 1, NEWEST, lower_layer_normalization, 0},
    {STANDARD, "LpNormalization", 1, NEWEST, lower_lp_normalization, 0},
    {STANDARD, "MeanVarianceNormalization", 9, NEWEST, lower_mean_variance_normalization, 0},
    {STANDARD, "RMSNormalization", 23, NEWEST, lower_rms_normalization, WITHOUT_STATISTIC},
    // ONNX Runtime writes this one into the standard domain, which does not define it.
    {STANDARD, "SimplifiedLayerNormalization", 1, NEWEST, lower_rms_normalization, WITH_STATISTIC},
    {MICROSOFT, "SimplifiedLayerNormalization", 1, 1, lower_rms_normalization, WITH_STATISTIC},
};
FAMILY(normalization, operators);
