// Resize and Upsample: their attributes, scales and sizes.
//
// Sizes are worked out in float32, as the frameworks that export these operators do.
#include <math.h>

#include "compiler/onnx/rearrange.h"
#include "compiler/onnx/resizing.h"
#include "kernels/fused/elements.h"

// A scale that is a whole multiple of 1 / EXACT_DENOMINATOR keeps a symbolic size an expression.
enum { EXACT_DENOMINATOR = 256, MAX_SCALE = 1 << 24 };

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
    struct value *known = ir_fold(b, axis->scale);
    if (known) {
        double number = element_as_double(known->type, known->data, 0);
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
    list_of(op, scales, resize->listed_count, "there are {} scales for {} axes");
    for (int i = 0; i < resize->listed_count; i++)
        set_scale(op, &resize->axes[resize->listed[i]], element_of(op->builder, scales, i));
}

static void keep_aspect_ratio(struct lowering *op, struct resize *resize, enum op choose)
{
    struct builder *b = op->builder;
    struct value *scale = resize->axes[resize->listed[0]].scale;
    for (int i = 1; i < resize->listed_count; i++)
        scale = ir_binary(b, choose, scale, resize->axes[resize->listed[i]].scale);
    for (int i = 0; i < resize->listed_count; i++) {
        struct resized_axis *axis = &resize->axes[resize->listed[i]];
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
    if (sizes.count != resize->listed_count)
        invalid("there are %d sizes for %d axes", sizes.count, resize->listed_count);
    for (int i = 0; i < sizes.count; i++) {
        struct resized_axis *axis = &resize->axes[resize->listed[i]];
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
    int count = resize->listed_count;
    region = ir_cast(b, list_of(op, region, 2 * count, "the region has {} numbers, not {}"), resize->real);
    for (int i = 0; i < count; i++) {
        resize->axes[resize->listed[i]].crop_start = element_of(b, region, i);
        resize->axes[resize->listed[i]].crop_end = element_of(b, region, count + i);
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
    struct ints axes = attr_ints(op, "axes");
    axis_set(axes, x->shape.rank);
    resize.listed_count = axes.count ? axes.count : x->shape.rank;
    for (int i = 0; i < resize.listed_count; i++)
        resize.listed[i] = axes.count ? axis_index(axes.items[i], x->shape.rank) : i;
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
    struct value *scales = given_list(op, 2, resize.listed_count);
    struct value *sizes = given_list(op, 3, resize.listed_count);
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
    const struct onnx_attribute *listed = attr_of_kind(op, "scales", ATTRIBUTE_FLOAT, true);
    double scales[MAX_RANK] = {1, 1, attr_float(op, "height_scale", 0), attr_float(op, "width_scale", 0)};
    int64_t count = listed ? min_int(listed->floats.count, MAX_RANK) : 4;
    for (int i = 0; listed && i < count; i++)
        scales[i] = listed->floats.items[i];
    return ir_constant(op->builder, INGOT_FLOAT64, 1, &count, scales);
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
