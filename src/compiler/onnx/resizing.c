// Resizes a tensor one axis at a time, as gathers through small tables of indices and weights.
#include "compiler/onnx/resizing.h"

#include "compiler/onnx/rearrange.h"

const struct dim *whole_part(struct lowering *op, struct value *number)
{
    struct builder *b = op->builder;
    struct value *bounded = clamp(b, number, -1, (double)MAX_ELEMENTS);
    return as_size(b, dim_of(op, ir_cast(b, bounded, INGOT_INT64)));
}

// ---- Where each result lies in the input ----

static struct value *cropped_places(struct builder *b, const struct resized_axis *axis, struct value *at,
                                    struct value *single)
{
    struct value *last = size_as(b, dim_plus(axis->from, -1), at->type);
    struct value *steps = size_as(b, dim_plus(axis->to, -1), at->type);
    struct value *along = ir_mul(b, ir_mul(b, at, ir_sub(b, axis->crop_end, axis->crop_start)), last);
    struct value *places = ir_add(b, ir_mul(b, axis->crop_start, last), ir_div(b, along, steps));
    struct value *middle = ir_mul(b, times(b, ir_add(b, axis->crop_start, axis->crop_end), 0.5), last);
    return ir_select(b, single, middle, places);
}

// Where a half is rounded, dividing by a rounded scale would put some ties on the wrong side.
static struct value *unscaled(const struct resize *resize, const struct resized_axis *axis, struct value *at)
{
    struct builder *b = resize->builder;
    if (!axis->by_size || resize->mode != NEAREST || resize->rounding > HALF_UP)
        return ir_div(b, at, ir_cast(b, axis->scale, at->type));
    at = ir_mul(b, at, size_as(b, axis->from, at->type));
    return ir_div(b, at, size_as(b, axis->to, at->type));
}

static struct value *source_places(const struct resize *resize, const struct resized_axis *axis)
{
    struct builder *b = resize->builder;
    struct value *at = ir_cast(b, ir_iota(b, axis->to), resize->real);
    struct value *from = size_as(b, axis->from, resize->real);
    struct value *to = size_as(b, axis->to, resize->real);
    struct value *single = ir_equal(b, to, number_like(b, to, 1));
    struct value *centers = unscaled(resize, axis, plus(b, at, 0.5));
    struct value *places = plus(b, centers, -0.5);
    switch (resize->transform) {
    case HALF_PIXEL_SYMMETRIC:
        return ir_add(b, places, times(b, ir_sub(b, from, unscaled(resize, axis, to)), 0.5));
    case PYTORCH_HALF_PIXEL:
        return ir_select(b, single, at, places);
    case ALIGN_CORNERS:
        places = ir_mul(b, at, plus(b, from, -1));
        return ir_select(b, single, at, ir_div(b, places, plus(b, to, -1)));
    case ASYMMETRIC:
        return unscaled(resize, axis, at);
    case HALF_PIXEL_FOR_NEAREST:
        return centers;
    case CROP:
        return cropped_places(b, axis, at, single);
    default:
        return places;
    }
}

// ---- One axis ----

// Whether result i is a copy of element i / factor.
static bool only_repeats(const struct resize *resize, const struct resized_axis *axis)
{
    if (!axis->factor || resize->transform == CROP)
        return false;
    if (axis->factor == 1 || resize->mode != NEAREST)
        return axis->factor == 1;
    if (resize->transform == ASYMMETRIC || resize->transform == HALF_PIXEL_FOR_NEAREST)
        return resize->rounding == DOWN || resize->rounding == UP_WHEN_SHRINKING;
    return resize->transform != ALIGN_CORNERS && resize->rounding <= HALF_UP;
}

static struct value *nearest_places(const struct resize *resize, struct value *places, struct value *scale)
{
    struct builder *b = resize->builder;
    struct value *down = ir_unary(b, OP_FLOOR, places);
    struct value *up = ir_unary(b, OP_CEIL, places);
    struct value *fraction = ir_sub(b, places, down);
    struct value *half = number_like(b, places, 0.5);
    switch (resize->rounding) {
    case HALF_DOWN:
        return ir_select(b, ir_less(b, half, fraction), up, down);
    case HALF_UP:
        return ir_select(b, ir_less(b, fraction, half), down, up);
    case UP_WHEN_SHRINKING:
        return ir_select(b, ir_less(b, scale, number_like(b, scale, 1)), up, down);
    default:
        return resize->rounding == UP ? up : down;
    }
}

static struct value *zero_outside(struct builder *b, struct value *weights, struct value *places,
                                  const struct dim *size)
{
    return ir_select(b, lies_within(b, places, size), weights, number_like(b, weights, 0));
}

static struct value *share_of(struct builder *b, struct value *weights, struct value *total)
{
    struct value *none = ir_equal(b, total, number_like(b, total, 0));
    return ir_div(b, weights, ir_select(b, none, number_like(b, total, 1), total));
}

static struct value *interpolate(const struct resize *resize, struct value *x, int axis, struct value *places)
{
    struct builder *b = resize->builder;
    const struct dim *size = resize->axes[axis].from;
    struct taps taps =
        resize->mode == LINEAR ? linear_taps(b, places) : cubic_taps(b, places, resize->cubic_coefficient);
    struct value *total = number_like(b, places, 0);
    for (int i = 0; i < taps.count && resize->exclude_outside; i++) {
        taps.weights[i] = zero_outside(b, taps.weights[i], taps.places[i], size);
        total = ir_add(b, total, taps.weights[i]);
    }
    struct value *sum = NULL;
    for (int i = 0; i < taps.count; i++) {
        struct value *weights =
            resize->exclude_outside ? share_of(b, taps.weights[i], total) : taps.weights[i];
        struct value *read = ir_gather(b, x, index_within(b, taps.places[i], size), axis);
        struct value *term = ir_mul(b, read, along_axis(b, weights, axis, x->shape.rank));
        sum = sum ? ir_add(b, sum, term) : term;
    }
    return sum;
}

// Shrinking stretches the filter, so the number of taps follows from the scale, and they get an axis.
static struct value *filter(struct lowering *op, const struct resize *resize, struct value *x, int axis,
                            struct value *places)
{
    struct builder *b = resize->builder;
    const struct resized_axis *resized = &resize->axes[axis];
    const struct dim *size = resized->from;
    struct value *one = number_like(b, places, 1);
    struct value *empty = ir_equal(b, size_as(b, resized->to, resize->real), number_like(b, places, 0));
    struct value *scale = ir_select(b, empty, one, ir_min(b, ir_cast(b, resized->scale, resize->real), one));
    struct value *reach =
        ir_unary(b, OP_CEIL, times(b, reciprocal(b, scale), resize->mode == LINEAR ? 1 : 2));
    struct value *steps = ir_cast(b, ir_iota(b, dim_times(whole_part(op, reach), 2)), resize->real);

    places = ir_unsqueeze(b, places, 2);
    struct value *first = ir_sub(b, ir_unary(b, OP_FLOOR, places), plus(b, reach, -1));
    struct value *taps = ir_add(b, first, steps);
    struct value *distance = ir_mul(b, ir_unary(b, OP_ABS, ir_sub(b, taps, places)), scale);
    struct value *weights = resize->mode == LINEAR ? linear_weight(b, distance)
                                                   : cubic_weight(b, distance, resize->cubic_coefficient);
    if (resize->exclude_outside)
        weights = zero_outside(b, weights, taps, size);
    weights = share_of(b, weights, ir_reduce(b, REDUCE_SUM, weights, 2));

    struct value *read = ir_gather(b, x, index_within(b, taps, size), axis);
    weights = ir_unsqueeze(b, weights, axes_between(2, read->shape.rank - axis));
    return ir_squeeze(b, ir_reduce(b, REDUCE_SUM, ir_mul(b, read, weights), 2U << axis), 2U << axis);
}

struct value *resize_axes(struct lowering *op, const struct resize *resize, struct value *x)
{
    struct builder *b = op->builder;
    ingot_type type = x->type;
    struct value *inside = NULL;
    for (int i = x->shape.rank - 1; i >= 0; i--) {
        const struct resized_axis *axis = &resize->axes[i];
        if (!axis->to)
            continue;
        if (only_repeats(resize, axis)) {
            x = repeat_elements(b, x, i, axis->factor);
            continue;
        }
        ir_require(b, dim_max(dim_less(ir_dim(b, 0), axis->from), dim_equal(axis->to, ir_dim(b, 0))),
                   "an empty axis cannot be resized to {}", axis->to, NULL);
        struct value *places = source_places(resize, axis);
        if (resize->mode == NEAREST)
            x = ir_gather(b, x, index_within(b, nearest_places(resize, places, axis->scale), axis->from), i);
        else if (resize->antialias && !axis->factor)
            x = filter(op, resize, as_real(b, x), i, places);
        else
            x = interpolate(resize, as_real(b, x), i, places);
        if (resize->transform == CROP) {
            struct value *here = along_axis(b, lies_within(b, places, axis->from), i, x->shape.rank);
            inside = inside ? ir_and(b, inside, here) : here;
        }
    }
    if (inside)
        x = ir_select(b, inside, x, number_like(b, x, resize->extrapolation));
    return from_real(b, x, type);
}
