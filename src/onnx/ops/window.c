// Convolution and pooling. What the tuned kernels do not serve becomes a gather of each window and a
// reduction.
#include <inttypes.h>
#include <math.h>

#include "onnx/formulas.h"

enum auto_pad { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER };

// ---- Geometry ----

static int spatial_axes(struct lowering *op, const struct value *x)
{
    int axes = x->shape.rank - 2;
    if (axes < 1)
        invalid("expected a batch, channels and a spatial axis, but the input's shape is %s",
                shape_text(op->builder->module, &x->shape));
    if (axes > WINDOW_AXES)
        unsupported(op, "it has %d spatial axes, and the limit is %d", axes, WINDOW_AXES);
    return axes;
}

static int64_t span_of(const struct window_spec *window, int axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

struct window_spec window_of(struct lowering *op, const struct value *x, const int64_t *kernel)
{
    struct builder *b = op->builder;
    int axes = spatial_axes(op, x);
    enum auto_pad mode = attr_choice(op, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
    struct window_spec window = {.round_up = mode == PAD_EXPLICIT && attr_int(op, "ceil_mode", 0)};
    int64_t pads[2 * WINDOW_AXES] = {0};
    attr_list(op, "strides", axes, 1, window.stride);
    attr_list(op, "dilations", axes, 1, window.dilation);
    if (mode == PAD_EXPLICIT)
        attr_list(op, "pads", 2 * axes, 0, pads);
    for (int i = 0; i < axes; i++) {
        if (kernel[i] < 1 || kernel[i] > INT32_MAX)
            invalid("a kernel cannot have the size %" PRId64, kernel[i]);
        window.kernel[i] = kernel[i];
        window.before[i] = ir_dim(b, pads[i]);
        window.after[i] = ir_dim(b, pads[axes + i]);
        if (mode < PAD_SAME_UPPER)
            continue;
        const struct dim *size = x->shape.dims[2 + i];
        const struct dim *last_start =
            dim_times(dim_over(dim_plus(size, -1), window.stride[i]), window.stride[i]);
        const struct dim *total =
            dim_max(dim_sub(dim_plus(last_start, span_of(&window, i)), size), ir_dim(b, 0));
        window.before[i] = dim_over(dim_plus(total, mode == PAD_SAME_LOWER), 2);
        window.after[i] = dim_over(dim_plus(total, mode == PAD_SAME_UPPER), 2);
    }
    return window;
}

static const struct dim *window_count(struct builder *b, const struct window_spec *window, int axis,
                                      const struct dim *size)
{
    int64_t stride = window->stride[axis];
    const struct dim *reach = dim_add(size, window->before[axis]);
    const struct dim *slack = dim_plus(dim_add(reach, window->after[axis]), -span_of(window, axis));
    const struct dim *last = dim_over(dim_plus(slack, window->round_up ? stride - 1 : 0), stride);
    if (window->round_up)
        last = dim_sub(last, dim_less_equal(reach, dim_times(last, stride)));
    return as_size(b, dim_plus(last, 1));
}

// How far the last window reaches past the padding.
static const struct dim *overhang(struct builder *b, const struct window_spec *window, int axis,
                                  const struct dim *size)
{
    if (!window->round_up)
        return ir_dim(b, 0);
    const struct dim *last_start =
        dim_times(dim_plus(window_count(b, window, axis, size), -1), window->stride[axis]);
    const struct dim *padded = dim_add(size, dim_add(window->before[axis], window->after[axis]));
    return dim_max(dim_sub(dim_plus(last_start, span_of(window, axis)), padded), ir_dim(b, 0));
}

// ---- Windows as a view ----

// Each spatial axis becomes two: which window, and where in it.
static struct value *gather_windows(struct builder *b, struct value *x, const struct window_spec *window,
                                    struct value *padding, struct value *beyond)
{
    for (int i = x->shape.rank - 3; i >= 0; i--) {
        const struct dim *size = x->shape.dims[2 + i];
        struct value *starts =
            times(b, positions(b, window_count(b, window, i, size), 0, 2), (double)window->stride[i]);
        struct value *taps =
            times(b, positions(b, ir_dim(b, window->kernel[i]), 1, 2), (double)window->dilation[i]);
        x = ir_pad(b, x, 2 + i, window->before[i], window->after[i], padding);
        x = ir_pad(b, x, 2 + i, ir_dim(b, 0), overhang(b, window, i, size), beyond);
        x = ir_gather(b, x, ir_add(b, starts, taps), 2 + i);
    }
    return x;
}

// Every other axis from `first` on.
static unsigned alternate_axes(int first, int rank)
{
    return 0x55555555U << first & axes_between(0, rank);
}

static struct value *reduce_windows(struct builder *b, enum reduction kind, struct value *windows)
{
    unsigned taps = alternate_axes(3, windows->shape.rank);
    return ir_squeeze(b, ir_reduce(b, kind, windows, taps), taps);
}

static bool is_tuned(ingot_type type)
{
    return type == INGOT_FLOAT32 || type == INGOT_FLOAT16 || type == INGOT_BFLOAT16;
}

// ---- Convolution ----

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

// ---- Pooling ----

static struct window_spec pooling_window(struct lowering *op, const struct value *x)
{
    if (attr_ints(op, "kernel_shape").count == 0)
        invalid("attribute 'kernel_shape' is required, but is missing");
    int64_t kernel[WINDOW_AXES] = {0};
    attr_list(op, "kernel_shape", spatial_axes(op, x), 1, kernel);
    return window_of(op, x, kernel);
}

// For each element, its place in a tensor whose spatial axes are stored in reverse order.
static struct value *column_major_places(struct builder *b, const struct shape *shape)
{
    struct shape stored = *shape;
    int axes[MAX_RANK] = {0, 1};
    for (int i = 2; i < shape->rank; i++) {
        axes[i] = shape->rank + 1 - i;
        stored.dims[i] = shape->dims[axes[i]];
    }
    const struct dim *count = shape_count(b->module, shape);
    return ir_reshape(b, ir_permute(b, ir_reshape(b, ir_iota(b, count), &stored), axes),
                      &(struct shape){1, {count}});
}

// The place in the flattened input of each window's first maximum.
static struct value *places_of_maxima(struct lowering *op, struct value *x, const struct window_spec *window,
                                      struct value *maxima)
{
    struct builder *b = op->builder;
    struct value *lowest = number_like(b, x, -INFINITY);
    struct value *windows = gather_windows(b, x, window, lowest, lowest);
    struct value *found =
        ir_equal(b, windows, ir_unsqueeze(b, maxima, alternate_axes(3, windows->shape.rank)));
    found = ir_or(b, found, is_nan(b, windows));
    const struct dim *count = shape_count(b->module, &x->shape);
    struct value *nowhere = ir_dim_scalar(b, count);
    struct value *places =
        gather_windows(b, ir_reshape(b, ir_iota(b, count), &x->shape), window, nowhere, nowhere);
    places = reduce_windows(b, REDUCE_MIN, ir_select(b, found, places, nowhere));
    return attr_int(op, "storage_order", 0) ? ir_gather(b, column_major_places(b, &x->shape), places, 0)
                                            : places;
}

static void lower_max_pool(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    if (!type_is_float(x->type))
        x = ir_cast(b, x, type_bits(x->type) <= 16 ? INGOT_FLOAT32 : INGOT_FLOAT64);
    struct window_spec window = pooling_window(op, x);
    struct value *lowest = number_like(b, x, -INFINITY);
    struct value *y = is_tuned(x->type)
                          ? ir_pool(b, POOLING_MAX, x, &window)
                          : reduce_windows(b, REDUCE_MAX, gather_windows(b, x, &window, lowest, lowest));
    set_output(op, 0, ir_cast(b, y, input(op, 0)->type));
    if (wants_output(op, 1))
        set_output(op, 1, places_of_maxima(op, x, &window, y));
}

static struct value *average_pool(struct builder *b, struct value *x, const struct window_spec *window,
                                  bool count_padding)
{
    if (is_tuned(x->type))
        return ir_pool(b, count_padding ? POOLING_AVERAGE_PADDED : POOLING_AVERAGE, x, window);
    struct value *zero = number_like(b, x, 0);
    struct shape plane = x->shape;
    plane.dims[0] = plane.dims[1] = ir_dim(b, 1);
    struct value *ones = ir_broadcast(b, number_like(b, x, 1), &plane);
    struct value *counts = reduce_windows(
        b, REDUCE_SUM, gather_windows(b, ones, window, number_like(b, x, count_padding), zero));
    return ir_div(b, reduce_windows(b, REDUCE_SUM, gather_windows(b, x, window, zero, zero)), counts);
}

static void lower_average_pool(struct lowering *op)
{
    struct value *x = input(op, 0);
    struct window_spec window = pooling_window(op, x);
    set_output(op, 0, average_pool(op->builder, x, &window, attr_int(op, "count_include_pad", 0)));
}

static double norm_order(struct lowering *op)
{
    int64_t p = attr_int(op, "p", 2);
    if (p < 1)
        invalid("attribute 'p' cannot be %" PRId64, p);
    return (double)p;
}

static struct value *power(struct builder *b, struct value *x, double exponent)
{
    if (exponent == 2)
        return ir_mul(b, x, x);
    if (exponent == 0.5)
        return ir_unary(b, OP_SQRT, x);
    return exponent == 1 ? x : ir_binary(b, OP_POW, x, number_like(b, x, exponent));
}

// With the overhang made padding, every window is whole, and its sum is its average times its size.
static void lower_lp_pool(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    double p = norm_order(op);
    struct window_spec given = pooling_window(op, x);
    struct window_spec window = given;
    double taps = 1;
    for (int i = 0; i < x->shape.rank - 2; i++) {
        window.after[i] = dim_add(given.after[i], overhang(b, &given, i, x->shape.dims[2 + i]));
        taps *= (double)given.kernel[i];
    }
    window.round_up = false;
    struct value *sums = times(b, average_pool(b, power(b, ir_unary(b, OP_ABS, x), p), &window, true), taps);
    set_output(op, 0, ir_cast(b, power(b, sums, 1 / p), input(op, 0)->type));
}

static void lower_global_lp_pool(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input_of_rank(op, 0, 2, MAX_RANK));
    double p = norm_order(op);
    struct value *sums =
        ir_reduce(b, REDUCE_SUM, power(b, ir_unary(b, OP_ABS, x), p), axes_between(2, x->shape.rank));
    set_output(op, 0, ir_cast(b, power(b, sums, 1 / p), input(op, 0)->type));
}

static const struct operator_row operators[] = {
    {STANDARD, "AveragePool", 1, NEWEST, lower_average_pool, 0},
    {STANDARD, "Conv", 1, NEWEST, lower_conv, 0},
    {STANDARD, "GlobalLpPool", 2, NEWEST, lower_global_lp_pool, 0},
    {STANDARD, "LpPool", 2, NEWEST, lower_lp_pool, 0},
    {STANDARD, "MaxPool", 1, NEWEST, lower_max_pool, 0},
};
FAMILY(window, operators);
