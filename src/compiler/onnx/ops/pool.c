// Pooling over windows. What the tuned kernel does not serve becomes a gather of each window and a reduction.
#include <math.h>

#include "compiler/onnx/interpolation.h"
#include "compiler/onnx/windows.h"

static struct value *reduce_windows(struct builder *b, enum reduction kind, struct value *windows)
{
    return reduce_away(b, kind, windows, alternate_axes(3, windows->shape.rank));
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
    return flattened(b, ir_permute(b, ir_reshape(b, ir_iota(b, count), &stored), axes));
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
    struct value *x = type_is_float(input(op, 0)->type) ? input(op, 0) : as_real(b, input(op, 0));
    struct window_spec window = window_of(op, x, NULL);
    struct value *lowest = number_like(b, x, -INFINITY);
    struct value *y = is_tuned(x->type)
                          ? ir_pool(b, POOLING_MAX, x, &window)
                          : reduce_windows(b, REDUCE_MAX, gather_windows(b, x, &window, lowest, lowest));
    struct value *bytes = value_made_by(y, OP_POOL) ? ir_byte_max_pool(b, y->producer, input(op, 0)) : NULL;
    set_output(op, 0, bytes ?: ir_cast(b, y, input(op, 0)->type));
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
    struct window_spec window = window_of(op, x, NULL);
    set_output(op, 0, average_pool(op->builder, x, &window, attr_int(op, "count_include_pad", 0)));
}

// The same windows, with the overhang made padding.
static struct window_spec whole_windows(struct builder *b, const struct value *x, struct window_spec given)
{
    struct window_spec window = given;
    for (int i = 0; i < x->shape.rank - 2; i++)
        window.after[i] = dim_add(given.after[i], overhang(b, &given, i, x->shape.dims[2 + i]));
    window.round_up = false;
    return window;
}

// Windows that leave gaps may need less than no padding, which ONNX Runtime takes off both ends of the input.
static struct value *cropped_for_same(struct lowering *op, struct value *x, const struct window_spec *window)
{
    struct builder *b = op->builder;
    enum auto_pad mode = auto_pad_of(op);
    for (int i = 0; mode >= PAD_SAME_UPPER && i < x->shape.rank - 2; i++) {
        const struct dim *size = x->shape.dims[2 + i];
        const struct dim *last_span = dim_plus(dim_mod(dim_plus(size, -1), ir_dim(b, window->stride[i])), 1);
        const struct dim *unread = dim_plus(last_span, -window->kernel[i] - (mode == PAD_SAME_LOWER));
        const struct dim *first = dim_min(dim_over(dim_max(unread, ir_dim(b, 0)), 2), size);
        x = slice_from(b, x, 2 + i, first, dim_sub(size, first));
    }
    return x;
}

struct value *qlinear_average_pool(struct lowering *op, struct value *x)
{
    struct window_spec window = window_of(op, x, NULL);
    window.round_up = attr_int(op, "ceil_mode", 0);
    x = cropped_for_same(op, x, &window);
    bool count_padding = attr_int(op, "count_include_pad", 0);
    window = count_padding ? whole_windows(op->builder, x, window) : window;
    return average_pool(op->builder, x, &window, count_padding);
}

static struct value *power(struct builder *b, struct value *x, double exponent)
{
    if (exponent == 2)
        return ir_mul(b, x, x);
    if (exponent == 0.5)
        return ir_unary(b, OP_SQRT, x);
    return exponent == 1 ? x : ir_binary(b, OP_POW, x, number_like(b, x, exponent));
}

static struct value *sum_pool(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    struct window_spec window = whole_windows(b, x, window_of(op, x, NULL));
    double taps = 1;
    for (int i = 0; i < x->shape.rank - 2; i++)
        taps *= (double)window.kernel[i];
    return times(b, average_pool(b, x, &window, true), taps);
}

enum { WINDOWED, GLOBAL };

static void lower_lp_pool(struct lowering *op)
{
    struct builder *b = op->builder;
    double p = (double)attr_between(op, "p", 2, 1, INT64_MAX);
    struct value *x = power(b, ir_unary(b, OP_ABS, widened(b, input_of_rank(op, 0, 2, MAX_RANK))), p);
    x = op->variant == GLOBAL ? ir_reduce(b, REDUCE_SUM, x, axes_between(2, x->shape.rank)) : sum_pool(op, x);
    set_result(op, power(b, x, 1 / p));
}

static const struct operator_row operators[] = {
    {STANDARD, "AveragePool", 1, NEWEST, lower_average_pool, 0},
    {STANDARD, "GlobalLpPool", 2, NEWEST, lower_lp_pool, GLOBAL},
    {STANDARD, "LpPool", 2, NEWEST, lower_lp_pool, WINDOWED},
    {STANDARD, "MaxPool", 1, NEWEST, lower_max_pool, 0},
};
FAMILY(pool, operators);
