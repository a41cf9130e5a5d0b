// Padding and cropping.
#include "compiler/onnx/formulas.h"

enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

// Where each element of the padded axis comes from.
static struct value *source_positions(struct builder *b, enum pad_mode mode, const struct dim *size,
                                      const struct dim *before, const struct dim *after)
{
    struct value *at = ir_sub(b, ir_iota(b, dim_add(size, dim_add(before, after))), ir_dim_scalar(b, before));
    struct value *last = ir_dim_scalar(b, dim_plus(size, -1));
    if (mode == PAD_EDGE)
        return ir_min(b, ir_max(b, at, number_like(b, at, 0)), last);
    if (mode == PAD_WRAP)
        return ir_binary(b, OP_MOD, at, ir_dim_scalar(b, size));
    struct value *period = times(b, last, 2);
    struct value *phase = ir_binary(b, OP_MOD, at, period);
    return ir_min(b, phase, ir_sub(b, period, phase));
}

// One gather serves all the axes. `sources` has NULL for those that are not padded.
static struct value *gather_from(struct builder *b, struct value *x, struct value *const *sources)
{
    struct shape shape = x->shape;
    struct value *indices[MAX_RANK];
    int from[MAX_RANK], count = 0;
    for (int i = 0; i < shape.rank; i++) {
        from[i] = sources[i] ? FROM_INDEX : i;
        if (sources[i]) {
            shape.dims[i] = sources[i]->shape.dims[0];
            indices[count++] = along_axis(b, sources[i], i, shape.rank);
        }
    }
    return count ? ir_index(b, x, from, indices, &shape) : x;
}

// Negative amounts crop first, and the padding repeats what is left. Only the ends of long rows are gathered.
static struct value *pad_from_inside(struct builder *b, struct value *x, enum pad_mode mode, struct ints axes,
                                     const struct dim *const *pads)
{
    enum { LONG_ROW = 24 };
    const struct dim *zero = ir_dim(b, 0), *start = zero;
    struct value *sources[MAX_RANK] = {0};
    int last = x->shape.rank - 1;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        const struct dim *before = pads[i], *after = pads[axes.count + i];
        if (before->low < 0 || after->low < 0)
            x = ir_pad(b, x, axis, dim_min(before, zero), dim_min(after, zero), number_like(b, x, 0));
        if (before->high > 0 || after->high > 0)
            sources[axis] =
                source_positions(b, mode, x->shape.dims[axis], dim_max(before, zero), dim_max(after, zero));
        start = axis == last ? dim_max(before, zero) : start;
    }
    struct value *row = last < 0 ? NULL : sources[last];
    if (!row || dim_nominal(x->shape.dims[last]) < LONG_ROW)
        return gather_from(b, x, sources);
    const struct dim *end = dim_add(start, x->shape.dims[last]);
    struct value *ends[] = {first_along(b, row, 0, start), NULL,
                            slice_from(b, row, 0, end, dim_sub(row->shape.dims[0], end))};
    struct value *parts[3];
    for (int i = 0; i < 3; i++) {
        sources[last] = ends[i];
        parts[i] = gather_from(b, x, sources);
    }
    return ir_concat(b, parts, 3, last);
}

static void lower_pad(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    enum pad_mode mode = attr_choice(op, "mode", "constant|reflect|edge|wrap");
    struct ints axes = optional_input(op, 3) ? static_ints(op, input(op, 3), "its axes") : (struct ints){0};
    int count = optional_input(op, 3) ? axes.count : x->shape.rank;
    struct dims pads = op->opset < 11 ? dims_of_ints(op, attr_ints(op, "pads"))
                                      : dims_of(op, list_of_length(op, input(op, 1), 2 * count));
    if (pads.count != 2 * count)
        invalid("expected %d pads, two for each axis, but found %d", 2 * count, pads.count);
    axes = axis_list(op, axes, x->shape.rank);
    struct value *fill = scalar_unless_empty(op, 2, 0) ?: number_like(b, x, attr_float(op, "value", 0));
    for (int i = 0; i < count && mode == PAD_CONSTANT; i++) {
        const struct dim *before = pads.items[i];
        const struct dim *after = pads.items[count + i];
        if (!dim_is(before, 0) || !dim_is(after, 0))
            x = ir_pad(b, x, (int)axes.items[i], before, after, fill);
    }
    set_output(op, 0, mode == PAD_CONSTANT ? x : pad_from_inside(b, x, mode, axes, pads.items));
}

// An odd element is added or removed at the end.
static void lower_center_crop_pad(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct ints axes = axis_list(op, attr_ints(op, "axes"), x->shape.rank);
    struct shape sizes = shape_from(op, input(op, 1));
    if (sizes.rank != axes.count)
        invalid("expected %d sizes, but found %d", axes.count, sizes.rank);
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i];
        const struct dim *growth = dim_sub(sizes.dims[i], x->shape.dims[axis]);
        const struct dim *before = dim_over(dim_add(growth, dim_less(growth, ir_dim(b, 0))), 2);
        x = ir_pad(b, x, axis, before, dim_sub(growth, before), number_like(b, x, 0));
    }
    set_output(op, 0, x);
}

static const struct operator_row operators[] = {
    {STANDARD, "CenterCropPad", 18, NEWEST, lower_center_crop_pad, 0},
    {STANDARD, "Pad", 2, NEWEST, lower_pad, 0},
};
FAMILY(pad, operators);
