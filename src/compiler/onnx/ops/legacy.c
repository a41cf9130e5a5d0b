// Operators that standard ones replaced: the twins in com.microsoft, and the experiments of ONNX's first
// opsets.
#include "compiler/onnx/formulas.h"

// ---- com.microsoft ----

static void lower_as_standard(struct lowering *op)
{
    set_output(op, 0, lower_as(op, op->node->op, NEWEST, op->input_count, op->inputs));
}

// Its pads may be a matrix of one row.
static void lower_pad(struct lowering *op)
{
    struct value *inputs[] = {input(op, 0), flattened(op->builder, input(op, 1)), optional_input(op, 2)};
    set_output(op, 0, lower_as(op, "Pad", NEWEST, COUNT_OF(inputs), inputs));
}

static void lower_range(struct lowering *op)
{
    struct value *step = optional_input(op, 2) ?: number_like(op->builder, input(op, 0), 1);
    struct value *inputs[] = {input(op, 0), input(op, 1), step};
    set_output(op, 0, lower_as(op, "Range", NEWEST, COUNT_OF(inputs), inputs));
}

static void lower_expand_dims(struct lowering *op)
{
    struct value *inputs[] = {input(op, 0), flattened(op->builder, scalar_input(op, 1))};
    set_output(op, 0, lower_as(op, "Unsqueeze", NEWEST, COUNT_OF(inputs), inputs));
}

// ---- Experiments, which converters of Core ML and Caffe2 models wrote ----

enum { LAST_WITH_EXPERIMENTS = 9 };

static void lower_affine(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    set_result(op, plus(b, times(b, x, attr_float(op, "alpha", 1)), attr_float(op, "beta", 0)));
}

static void lower_image_scaler(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *y = times(b, widened(b, input_of_rank(op, 0, 4, 4)), attr_float(op, "scale", 1));
    struct value *bias = attr_constant(op, "bias", ATTRIBUTE_FLOAT, true);
    if (bias) {
        ir_require_equal(b, bias->shape.dims[0], y->shape.dims[1], "there are {} biases for {} channels");
        y = ir_add(b, y, along_axis(b, ir_cast(b, bias, y->type), 1, 4));
    }
    set_result(op, y);
}

// The border is left, top, right and bottom. A scale is a height and a width, in place of the last two.
static void lower_crop(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 4, 4);
    int64_t border[4], scale[2];
    attr_list(op, "border", COUNT_OF(border), 0, border);
    attr_list(op, "scale", COUNT_OF(scale), 0, scale);
    for (int i = 0; i < 2; i++) {
        const struct dim *start = ir_dim(b, border[1 - i]), *whole = x->shape.dims[2 + i];
        const struct dim *size = attr_ints(op, "scale").count
                                     ? ir_dim(b, scale[i])
                                     : as_size(b, dim_plus(whole, -border[1 - i] - border[3 - i]));
        ir_require(b, dim_less_equal(dim_add(start, size), whole), "the crop ends at {}, but the image at {}",
                   dim_add(start, size), whole);
        x = slice_from(b, x, 2 + i, start, size);
    }
    set_output(op, 0, x);
}

static const struct operator_row operators[] = {
    {STANDARD, "Affine", 1, LAST_WITH_EXPERIMENTS, lower_affine, 0},
    {STANDARD, "Crop", 1, LAST_WITH_EXPERIMENTS, lower_crop, 0},
    {STANDARD, "ImageScaler", 1, LAST_WITH_EXPERIMENTS, lower_image_scaler, 0},
    {MICROSOFT, "ExpandDims", 1, 1, lower_expand_dims, 0},
    {MICROSOFT, "GatherND", 1, 1, lower_as_standard, 0},
    {MICROSOFT, "GridSample", 1, 1, lower_as_standard, 0},
    {MICROSOFT, "Pad", 1, 1, lower_pad, 0},
    {MICROSOFT, "Range", 1, 1, lower_range, 0},
    {MICROSOFT, "Trilu", 1, 1, lower_as_standard, 0},
};
FAMILY(legacy, operators);
