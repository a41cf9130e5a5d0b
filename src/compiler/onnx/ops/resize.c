// Resize and Upsample, one axis at a time, as gathers through small tables of indices and weights.
//
// Sizes are worked out in float32, as the frameworks that export these operators do.
#include <math.h>

#include "compiler/onnx/interpolation.h"

// A scale that is a whole multiple of 1 / EXACT_DENOMINATOR keeps a symbolic size an expression.
enum { EXACT_DENOMINATOR = 256, MAX_SCALE = 1 << 24 };

enum transform {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    HALF_PIXEL_FOR_NEAREST,
    CROP
};
enum rounding { HALF_DOWN, HALF_UP, DOWN, UP, UP_WHEN_SHRINKING };

struct resized_axis {
    const struct dim *from, *to; // `to` is NULL for an axis that is not listed
    struct value *scale;
    bool by_size;                        // the scale is to / from, rounded
    int64_t factor;                      // the scale if it is known to be whole, and otherwise 0
    struct value *crop_start, *crop_end; // as fractions of the axis
};

struct resize {
    struct builder *builder;
    enum interpolation mode;
    enum transform transform;
    enum rounding rounding;
    bool antialias, exclude_outside;
    double cubic_coefficient, extrapolation;
    ingot_type real; // of places and weights
    struct ints listed;
    struct resized_axis axes[MAX_RANK];
};

// Of a float scalar, as a size.
static const struct dim *whole_part(struct lowering *op, struct value *number)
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

static struct value *interpolate(const struct resize *resize, struct value *x, int axis, struct value *places)
{
    struct builder *b = resize->builder;
    const struct dim *size = resize->axes[axis].from;
    struct taps taps =
        resize->mode == LINEAR ? linear_taps(b, places) : cubic_taps(b, places, resize->cubic_coefficient);
    struct value *total = number_like(b, places, 0);
    for (int i = 0; i < taps.count && resize->exclude_outside; i++) {
        taps.weights[i] = zero_unless(b, lies_within(b, taps.places[i], size), taps.weights[i]);
        total = ir_add(b, total, taps.weights[i]);
    }
    struct value *sum = NULL;
    for (int i = 0; i < taps.count; i++) {
        struct value *weights =
            resize->exclude_outside ? ir_div(b, taps.weights[i], one_if_zero(b, total)) : taps.weights[i];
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
    struct value *empty = is_zero(b, size_as(b, resized->to, resize->real));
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
        weights = zero_unless(b, lies_within(b, taps, size), weights);
    weights = ir_div(b, weights, one_if_zero(b, ir_reduce(b, REDUCE_SUM, weights, 2)));

    struct value *read = ir_gather(b, x, index_within(b, taps, size), axis);
    weights = ir_unsqueeze(b, weights, axes_between(2, read->shape.rank - axis));
    return reduce_away(b, REDUCE_SUM, ir_mul(b, read, weights), 2U << axis);
}

static struct value *resize_axes(struct lowering *op, const struct resize *resize, struct value *x)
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

// ---- Sizes and scales ----

// Exporters join constant scales for the batch and the channels to computed ones: this keeps them constant.
static struct value *element_of(struct builder *b, struct value *list, int64_t index)
{
    const struct node *concat = value_made_by(list, OP_CONCAT);
    for (int i = 0; concat && i < concat->input_count; i++) {
        int64_t count = shape_fixed_count(&concat->inputs[i]->shape);
        if (count < 0)
            break;
        if (index < count) {
            list = concat->inputs[i];
            break;
        }
        index -= count;
    }
    return entry_along(b, list, 0, (int)index);
}

static struct value *list_of(struct lowering *op, struct value *list, int count, const char *message)
{
    if (list->shape.rank != 1)
        invalid("expected a vector, but found the shape %s", shape_text(op->builder->module, &list->shape));
    ir_require_equal(op->builder, list->shape.dims[0], ir_dim(op->builder, count), message);
    return list;
}

static void set_scale(struct lowering *op, struct resized_axis *axis, struct value *scale)
{
    struct builder *b = op->builder;
    axis->scale = ir_cast(b, scale, INGOT_FLOAT32);
    if (ir_fold(b, axis->scale)) {
        double number = static_number(op, axis->scale, "a scale");
        if (!(number > 0 && number <= MAX_SCALE))
            invalid("a scale cannot be %g", number);
        double numerator = number * EXACT_DENOMINATOR;
        axis->factor = number == floor(number) ? (int64_t)number : 0;
        if (numerator == floor(numerator)) {
            axis->to = dim_over(dim_times(axis->from, (int64_t)numerator), EXACT_DENOMINATOR);
            return;
        }
    }
    struct value *size = ir_mul(b, axis->scale, size_as(b, axis->from, INGOT_FLOAT32));
    struct value *positive = ir_less(b, number_like(b, size, 0), axis->scale);
    axis->to = whole_part(op, ir_select(b, positive, size, number_like(b, size, -1)));
}

static void set_scales(struct lowering *op, struct resize *resize, struct value *scales)
{
    list_of(op, scales, resize->listed.count, "there are {} scales for {} axes");
    for (int i = 0; i < resize->listed.count; i++)
        set_scale(op, &resize->axes[resize->listed.items[i]], element_of(op->builder, scales, i));
}

static void keep_aspect_ratio(struct lowering *op, struct resize *resize, enum op choose)
{
    struct builder *b = op->builder;
    struct value *scale = resize->axes[resize->listed.items[0]].scale;
    for (int i = 1; i < resize->listed.count; i++)
        scale = ir_binary(b, choose, scale, resize->axes[resize->listed.items[i]].scale);
    for (int i = 0; i < resize->listed.count; i++) {
        struct resized_axis *axis = &resize->axes[resize->listed.items[i]];
        axis->scale = scale;
        axis->by_size = false;
        axis->factor = 0;
        axis->to = whole_part(op, plus(b, ir_mul(b, scale, size_as(b, axis->from, scale->type)), 0.5));
    }
}

static void set_sizes(struct lowering *op, struct resize *resize, struct value *list)
{
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    struct builder *b = op->builder;
    struct dims sizes = dims_of(op, list);
    if (sizes.count != resize->listed.count)
        invalid("there are %d sizes for %d axes", sizes.count, resize->listed.count);
    for (int i = 0; i < sizes.count; i++) {
        struct resized_axis *axis = &resize->axes[resize->listed.items[i]];
        axis->to = dim_resolve(as_size(b, sizes.items[i]));
        axis->by_size = true;
        const struct dim *divisor = dim_max(axis->from, ir_dim(b, 1));
        axis->scale = ir_div(b, size_as(b, axis->to, resize->real), size_as(b, divisor, resize->real));
        const struct dim *factor =
            axis->to == axis->from ? ir_dim(b, 1) : dim_exact_div(axis->to, axis->from);
        axis->factor = factor && dim_is_constant(factor) ? dim_value(factor) : 0;
    }
    int policy = attr_choice(op, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller");
    if (policy != STRETCH)
        keep_aspect_ratio(op, resize, policy == NOT_LARGER ? OP_MIN : OP_MAX);
}

static void set_crop(struct lowering *op, struct resize *resize, struct value *region)
{
    struct builder *b = op->builder;
    int count = resize->listed.count;
    region = ir_cast(b, list_of(op, region, 2 * count, "the region has {} numbers, not {}"), resize->real);
    for (int i = 0; i < count; i++) {
        resize->axes[resize->listed.items[i]].crop_start = element_of(b, region, i);
        resize->axes[resize->listed.items[i]].crop_end = element_of(b, region, count + i);
    }
}

// ---- Operators ----

static struct resize resize_of(struct lowering *op, struct value *x)
{
    struct resize resize = {.builder = op->builder, .real = INGOT_FLOAT32};
    int mode = attr_choice(op, "mode", "nearest|linear|cubic|bilinear");
    resize.mode = mode > CUBIC ? LINEAR : mode;
    if (resize.mode != NEAREST)
        resize.real = as_real(op->builder, x)->type;
    resize.listed = axis_list(op, attr_ints(op, "axes"), x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++)
        resize.axes[i].from = dim_resolve(x->shape.dims[i]);
    return resize;
}

// An empty list stands for one that is left out.
static struct value *given_list(struct lowering *op, int index, int length)
{
    struct value *list = optional_input(op, index), *other = optional_input(op, index == 2 ? 3 : 2);
    if (list && (!other || shape_fixed_count(&other->shape) == 0))
        list = list_of_length(op, list, length);
    return list && static_size(op, shape_count(op->builder->module, &list->shape), "the length of a list")
               ? list
               : NULL;
}

static void lower_resize(struct lowering *op)
{
    struct value *x = input_of_rank(op, 0, 1, MAX_RANK);
    struct resize resize = resize_of(op, x);
    resize.transform =
        attr_choice(op, "coordinate_transformation_mode",
                    "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
                    "tf_half_pixel_for_nn|tf_crop_and_resize");
    resize.rounding = attr_choice(op, "nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil");
    resize.antialias = attr_int(op, "antialias", 0);
    resize.exclude_outside = attr_int(op, "exclude_outside", 0);
    resize.cubic_coefficient = attr_float(op, "cubic_coeff_a", -0.75);
    resize.extrapolation = attr_float(op, "extrapolation_value", 0);
    struct value *scales = given_list(op, 2, resize.listed.count);
    struct value *sizes = given_list(op, 3, resize.listed.count);
    if (!scales == !sizes)
        invalid("expected either scales or sizes, but found %s", scales ? "both" : "neither");
    if (scales)
        set_scales(op, &resize, scales);
    else
        set_sizes(op, &resize, sizes);
    if (resize.transform == CROP)
        set_crop(op, &resize, input(op, 1));
    set_output(op, 0, resize_axes(op, &resize, x));
}

static struct value *upsampling_scales(struct lowering *op)
{
    if (op->opset >= 9)
        return input(op, 1);
    double scales[] = {1, 1, attr_float(op, "height_scale", 0), attr_float(op, "width_scale", 0)};
    return attr_constant(op, "scales", ATTRIBUTE_FLOAT, true)
               ?: ir_constant(op->builder, INGOT_FLOAT64, 1, &(int64_t){COUNT_OF(scales)}, scales);
}

// Resize in opset 10 is Upsample under a new name.
static void lower_upsample(struct lowering *op)
{
    struct value *x = input_of_rank(op, 0, 1, MAX_RANK);
    struct resize resize = resize_of(op, x);
    resize.transform = ASYMMETRIC;
    resize.rounding = UP_WHEN_SHRINKING;
    if (resize.mode == CUBIC)
        invalid("cubic interpolation needs Resize from opset 11");
    set_scales(op, &resize, upsampling_scales(op));
    set_output(op, 0, resize_axes(op, &resize, x));
}

static const struct operator_row operators[] = {
    {STANDARD, "Resize", 10, 10, lower_upsample, 0},
    {STANDARD, "Resize", 11, NEWEST, lower_resize, 0},
    {STANDARD, "Upsample", 1, NEWEST, lower_upsample, 0},
};
FAMILY(resize, operators);
