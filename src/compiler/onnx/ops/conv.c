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
    int axes = spatial_axes(op, x);
    if (weights->shape.rank != x->shape.rank)
        invalid("weights of shape %s do not fit an input of shape %s", shape_text(b->module, &weights->shape),
                shape_text(b->module, &x->shape));
    int64_t sizes[2 + WINDOW_AXES] = {0};
    for (int i = 0; i < 2 + axes; i++)
        sizes[i] = static_size(op, weights->shape.dims[i], "the shape of its weights");
    struct shape fixed = shape_of_sizes(b->module, 2 + axes, sizes);
    weights = ir_reshape(b, weights, &fixed);

    int64_t declared[WINDOW_AXES];
    attr_list(op, "kernel_shape", axes, 0, declared);
    for (int i = 0; i < axes; i++)
        if (declared[i] && declared[i] != sizes[2 + i])
            invalid("attribute 'kernel_shape' does not match weights of shape %s",
                    shape_text(b->module, &fixed));
    int64_t groups = attr_int(op, "group", 1);
    if (groups < 1 || groups > INT32_MAX || sizes[0] % groups != 0)
        invalid("%" PRId64 " filters do not divide into %" PRId64 " groups", sizes[0], groups);
    struct window_spec window = window_of(op, x, sizes + 2);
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
