// The geometry of sliding windows, and the windows themselves as a view.
#include "compiler/onnx/windows.h"

// ---- Geometry ----

enum auto_pad auto_pad_of(struct lowering *op)
{
    return attr_choice(op, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
}

static int64_t span_of(const struct window_spec *window, int axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

struct window_spec window_steps(struct lowering *op, int axes)
{
    if (axes > WINDOW_AXES)
        unsupported(op, "it has %d spatial axes, and the limit is %d", axes, WINDOW_AXES);
    struct window_spec window = {0};
    int64_t pads[2 * WINDOW_AXES] = {0};
    attr_list(op, "strides", axes, 1, window.stride);
    attr_list(op, "dilations", axes, 1, window.dilation);
    if (auto_pad_of(op) == PAD_EXPLICIT)
        attr_list(op, "pads", 2 * axes, 0, pads);
    for (int i = 0; i < axes; i++) {
        window.before[i] = ir_dim(op->builder, pads[i]);
        window.after[i] = ir_dim(op->builder, pads[axes + i]);
    }
    return window;
}

struct window_spec window_attributes(struct lowering *op, const struct value *x, const struct value *weights)
{
    struct module *module = op->builder->module;
    int axes = x->shape.rank - 2;
    if (axes < 1)
        invalid("expected a batch, channels and a spatial axis, but the input's shape is %s",
                shape_text(module, &x->shape));
    struct window_spec window = window_steps(op, axes);
    if (!weights && attr_ints(op, "kernel_shape").count == 0)
        invalid("attribute 'kernel_shape' is required, but is missing");
    if (weights && weights->shape.rank != x->shape.rank)
        invalid("weights of shape %s do not fit an input of shape %s", shape_text(module, &weights->shape),
                shape_text(module, &x->shape));
    attr_list(op, "kernel_shape", axes, weights ? 0 : 1, window.kernel);
    for (int i = 0; weights && i < axes; i++) {
        int64_t size = static_size(op, weights->shape.dims[2 + i], "the shape of its weights");
        if (size < 1 || size > INT32_MAX || (window.kernel[i] && window.kernel[i] != size))
            invalid("weights of shape %s have an empty kernel, or not that of attribute 'kernel_shape'",
                    shape_text(module, &weights->shape));
        window.kernel[i] = size;
    }
    return window;
}

struct window_spec window_of(struct lowering *op, const struct value *x, const struct value *weights)
{
    struct builder *b = op->builder;
    struct window_spec window = window_attributes(op, x, weights);
    enum auto_pad mode = auto_pad_of(op);
    window.round_up = mode == PAD_EXPLICIT && attr_int(op, "ceil_mode", 0);
    for (int i = 0; mode >= PAD_SAME_UPPER && i < x->shape.rank - 2; i++) {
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

struct value *with_fixed_shape(struct lowering *op, struct value *weights)
{
    struct shape shape = weights->shape;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = ir_dim(op->builder, static_size(op, shape.dims[i], "the shape of its weights"));
    return ir_reshape(op->builder, weights, &shape);
}

const struct dim *window_count(struct builder *b, const struct window_spec *window, int axis,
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

const struct dim *overhang(struct builder *b, const struct window_spec *window, int axis,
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

struct value *gather_windows(struct builder *b, struct value *x, const struct window_spec *window,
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

unsigned alternate_axes(int first, int rank)
{
    return 0x55555555U << first & axes_between(0, rank);
}

bool is_tuned(ingot_type type)
{
    return type == INGOT_FLOAT32 || type == INGOT_FLOAT16 || type == INGOT_BFLOAT16;
}
