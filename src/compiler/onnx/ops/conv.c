// Convolution. What the tuned kernels do not serve becomes a gather of each window and a reduction.
#include <inttypes.h>

#include "compiler/onnx/windows.h"

// Multiplies [batch, group, 1, channel, window, tap...] by [1, group, filter, channel, 1, tap...], and sums.
static struct value *convolve_plainly(struct builder *b, struct value *x, struct value *weights,
                                      int64_t groups, const struct window_spec *window)
{
    const struct dim *one = ir_dim(b, 1);
    const struct dim *filters = weights->shape.dims[0];
    const struct dim *channels = weights->shape.dims[1];
    ir_require_equal(b, x->shape.dims[1], dim_times(channels, groups),
                     "the input has {} channels, but the weights take {}");
    struct value *zero = number_like(b, x, 0);
    struct value *windows = gather_windows(b, x, window, zero, zero);
    struct shape left = {4, {x->shape.dims[0], ir_dim(b, groups), one, channels}};
    struct shape right = {4, {one, ir_dim(b, groups), dim_over(filters, groups), channels}};
    struct shape result = {2, {x->shape.dims[0], filters}};
    for (int i = 2; i < windows->shape.rank; i++) {
        shape_append(&left, windows->shape.dims[i]);
        shape_append(&right, i % 2 ? windows->shape.dims[i] : one);
        if (i % 2 == 0)
            shape_append(&result, windows->shape.dims[i]);
    }
    windows = ir_reshape(b, windows, &left);
    struct value *products = ir_mul(b, windows, ir_reshape(b, weights, &right));
    return ir_reshape(b, ir_reduce(b, REDUCE_SUM, products, alternate_axes(3, left.rank)), &result);
}

struct value *convolve(struct lowering *op, struct value *x, struct value *weights)
{
    struct builder *b = op->builder;
    struct window_spec window = window_of(op, x, weights);
    weights = with_fixed_shape(op, weights);
    int64_t filters = dim_value(weights->shape.dims[0]), groups = attr_count(op, "group", 1);
    if (filters % groups != 0)
        invalid("%" PRId64 " filters do not divide into %" PRId64 " groups", filters, groups);
    return is_tuned(x->type) ? ir_conv(b, x, weights, groups, &window)
                             : convolve_plainly(b, x, weights, groups, &window);
}

struct value *with_channel_bias(struct builder *b, struct value *y, struct value *bias)
{
    if (!bias)
        return y;
    bias = along_axis(b, ir_cast(b, bias, y->type), 1, y->shape.rank);
    ir_require_equal(b, bias->shape.dims[1], y->shape.dims[1], "the bias has {} elements for {} filters");
    return ir_add(b, y, bias);
}

static void lower_conv(struct lowering *op)
{
    struct value *y = convolve(op, input(op, 0), input(op, 1));
    set_output(op, 0, with_channel_bias(op->builder, y, optional_input(op, 2)));
}

static const struct operator_row operators[] = {
    {STANDARD, "Conv", 1, NEWEST, lower_conv, 0},
};
FAMILY(conv, operators);
