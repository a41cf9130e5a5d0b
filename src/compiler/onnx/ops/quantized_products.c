// Matrix products and convolutions of 8-bit tensors, with exact int32 sums.
#include <float.h>

#include "compiler/onnx/quantization.h"
#include "compiler/onnx/windows.h"

// ---- Matrix products ----

// A zero point has one place along the summed axis, even if its size there is symbolic.
static struct quantized as_matrix(struct builder *b, struct quantized x, unsigned new_axis, int summed)
{
    x.value = ir_unsqueeze(b, x.value, new_axis);
    if (!x.zero)
        return x;
    struct shape shape = new_axis ? (struct shape){0} : x.zero->shape;
    if (shape.rank + summed >= 0) {
        ir_require_equal(b, shape.dims[shape.rank + summed], ir_dim(b, 1),
                         "there are {} zero points along the axis that is summed, and not {}");
        shape.dims[shape.rank + summed] = ir_dim(b, 1);
    }
    x.zero = within_shape(b, ir_reshape(b, x.zero, &shape), &x.value->shape);
    return x;
}

// The sums are int32, or float32 for float8 operands.
struct value *quantized_matmul(struct builder *b, struct quantized x, struct quantized y)
{
    if (type_is_float(x.value->type) || type_is_float(y.value->type) || !x.value->shape.rank ||
        !y.value->shape.rank)
        return numpy_matmul(b, centered(b, x.value, x.zero), centered(b, y.value, y.zero));
    bool row = x.value->shape.rank == 1;
    bool column = y.value->shape.rank == 1;
    struct value *product =
        ir_integer_matmul(b, as_matrix(b, x, row, COLUMNS), as_matrix(b, y, column ? 2 : 0, ROWS));
    int rank = product->shape.rank;
    return ir_squeeze(b, product, (unsigned)row << (rank - 2) | (unsigned)column << (rank - 1));
}

struct quantized quantized_input(struct lowering *op, struct value *x, int scale, int zero, int axis)
{
    struct quantized result = {x, ir_number(op->builder, INGOT_FLOAT32, 1),
                               parameter_along(op, zero, x, axis)};
    if (scale != NO_INPUT) {
        input(op, scale);
        result.scale = ir_cast(op->builder, parameter_along(op, scale, x, axis), INGOT_FLOAT32);
    }
    return result;
}

// A product lacks the rows or columns that a vector operand would give it, and so do its scales.
static struct value *fit_scale(struct builder *b, struct value *scale, struct quantized x, struct quantized y)
{
    unsigned last = 1U << scale->shape.rank >> 1;
    return ir_squeeze(b, scale,
                      (x.value->shape.rank == 1 ? last >> 1 : 0) | (y.value->shape.rank == 1 ? last : 0));
}

static struct value *real_sums(struct builder *b, struct value *sums, struct value *first,
                               struct value *second)
{
    return ir_scale_sums(b, sums, within_shape(b, first, &sums->shape),
                         within_shape(b, second, &sums->shape));
}

// first x second / step, as float32 rounds it, but with no overflow or underflow on the way. A quotient that
// is too large saturates every sum but 0, and so does the largest float.
static struct value *scale_in_steps(struct builder *b, struct value *first, struct value *second,
                                    struct value *step)
{
    struct value *product = ir_mul(b, first, second), *size = ir_unary(b, OP_ABS, product);
    struct value *largest = number_like(b, size, FLT_MAX);
    struct value *is_normal =
        ir_and(b, ir_less_equal(b, number_like(b, size, FLT_MIN), size), ir_less_equal(b, size, largest));
    struct value *exact = ir_mul(b, ir_cast(b, first, INGOT_FLOAT64), ir_cast(b, second, INGOT_FLOAT64));
    exact = ir_cast(b, ir_div(b, exact, ir_cast(b, step, INGOT_FLOAT64)), INGOT_FLOAT32);
    struct value *quotient = ir_select(b, is_normal, ir_div(b, product, step), exact);
    return ir_min(b, ir_max(b, quotient, ir_unary(b, OP_NEG, largest)), largest);
}

// The output's scale is input `index`, and its zero point the next.
static struct value *requantize(struct lowering *op, struct value *sums, struct value *first,
                                struct value *second, int index, ingot_type otherwise)
{
    struct builder *b = op->builder;
    struct quantized y = quantized_input(op, sums, index, index + 1, ROWS);
    struct value *steps = dequantize(b, sums, scale_in_steps(b, first, second, y.scale), NULL);
    return quantize(b, steps, NULL, y.zero, y.zero ? y.zero->type : otherwise);
}

static void lower_matmul_integer(struct lowering *op)
{
    struct quantized x = quantized_input(op, input(op, 0), NO_INPUT, 2, ROWS);
    set_output(op, 0,
               quantized_matmul(op->builder, x, quantized_input(op, input(op, 1), NO_INPUT, 3, COLUMNS)));
}

static void lower_qlinear_matmul(struct lowering *op)
{
    struct builder *b = op->builder;
    struct quantized x = quantized_input(op, input(op, 0), 1, 2, ROWS);
    struct quantized y = quantized_input(op, input(op, 3), 4, 5, COLUMNS);
    struct value *sums = quantized_matmul(b, x, y);
    set_output(
        op, 0,
        requantize(op, sums, fit_scale(b, x.scale, x, y), fit_scale(b, y.scale, x, y), 6, x.value->type));
}

struct value *real_product(struct builder *b, struct quantized x, struct quantized y, struct value *bias)
{
    struct value *sums = quantized_matmul(b, x, y);
    sums = real_sums(b, sums, fit_scale(b, x.scale, x, y), fit_scale(b, y.scale, x, y));
    return bias ? ir_add(b, sums, within_shape(b, ir_cast(b, bias, INGOT_FLOAT32), &sums->shape)) : sums;
}

// ONNX Runtime's optimiser may give the two scales in either order. Both broadcast against the product, so a
// vector lies along the columns wherever it stands.
static void lower_matmul_integer_to_float(struct lowering *op)
{
    struct quantized x = quantized_input(op, input(op, 0), NO_INPUT, 4, ROWS);
    x.scale = quantized_input(op, x.value, 2, NO_INPUT, COLUMNS).scale;
    struct quantized y = quantized_input(op, input(op, 1), 3, 5, COLUMNS);
    struct value *product = real_product(op->builder, x, y, optional_input(op, 6));
    set_output(op, 0, ir_cast(op->builder, product, input(op, 2)->type));
}

static void lower_dynamic_quantize_matmul(struct lowering *op)
{
    struct quantized x = quantize_dynamically(op->builder, input(op, 0));
    struct quantized y = quantized_input(op, input(op, 1), 2, 3, COLUMNS);
    set_result(op, real_product(op->builder, x, y, optional_input(op, 4)));
}

// With no scale for its output, the result is float32.
static void lower_qgemm(struct lowering *op)
{
    struct builder *b = op->builder;
    struct quantized x =
        quantized_input(op, transposed_by(op, input_of_rank(op, 0, 2, 2), "transA"), 1, 2, ROWS);
    struct quantized y =
        quantized_input(op, transposed_by(op, input_of_rank(op, 3, 2, 2), "transB"), 4, 5, COLUMNS);
    struct value *sums = quantized_matmul(b, x, y);
    if (optional_input(op, 6))
        sums = ir_add(b, sums, within_shape(b, input(op, 6), &sums->shape));
    struct value *scale = times(b, x.scale, attr_float(op, "alpha", 1));
    set_output(op, 0,
               optional_input(op, 7) ? requantize(op, sums, scale, y.scale, 7, x.value->type)
                                     : real_sums(b, sums, scale, y.scale));
}

// ---- Convolution ----

// The float convolution is built only for its window and its checks.
static struct value *quantized_conv(struct lowering *op, struct quantized image, struct quantized filters)
{
    struct builder *b = op->builder;
    struct value *one = ir_number(b, INGOT_FLOAT32, 1);
    struct value *real = convolve(op, dequantize(b, image.value, one, image.zero),
                                  dequantize(b, filters.value, one, filters.zero));
    if (!real->producer)
        return ir_cast(b, real, INGOT_INT32);
    image.zero = image.zero ? ir_reshape(b, image.zero, &(struct shape){0}) : NULL;
    filters.value = ir_reshape(b, filters.value, &real->producer->inputs[1]->shape);
    return ir_integer_conv(b, real->producer, image, filters);
}

static struct quantized filters_of(struct lowering *op, int index, int scale, int zero)
{
    int rank = input_of_rank(op, 0, 3, MAX_RANK)->shape.rank;
    return quantized_input(op, input_of_rank(op, index, rank, rank), scale, zero, 0);
}

static void lower_conv_integer(struct lowering *op)
{
    struct quantized x = {input(op, 0), NULL, optional_scalar(op, 2)};
    set_output(op, 0, quantized_conv(op, x, filters_of(op, 1, NO_INPUT, 3)));
}

static void lower_qlinear_conv(struct lowering *op)
{
    struct builder *b = op->builder;
    struct quantized filters = filters_of(op, 3, 4, 5);
    bool channels_last = attr_int(op, "channels_last", 0);
    struct value *x = input(op, 0);
    int last = x->shape.rank - 1;
    struct quantized image = quantized_input(op, channels_last ? move_axis(b, x, last, 1) : x, 1, 2, 0);
    struct value *sums = with_channel_bias(b, quantized_conv(op, image, filters), optional_input(op, 8));
    struct value *scale = filters.scale->shape.rank > 1 ? swap_axes(b, filters.scale, 0, 1) : filters.scale;
    struct value *y = requantize(op, sums, image.scale, scale, 6, x->type);
    set_output(op, 0, channels_last ? move_axis(b, y, 1, last) : y);
}

static const struct operator_row operators[] = {
    {STANDARD, "ConvInteger", 10, NEWEST, lower_conv_integer, 0},
    {STANDARD, "MatMulInteger", 10, NEWEST, lower_matmul_integer, 0},
    {STANDARD, "QLinearConv", 10, NEWEST, lower_qlinear_conv, 0},
    {STANDARD, "QLinearMatMul", 10, NEWEST, lower_qlinear_matmul, 0},
    {MICROSOFT, "DynamicQuantizeMatMul", 1, 1, lower_dynamic_quantize_matmul, 0},
    {MICROSOFT, "MatMulIntegerToFloat", 1, 1, lower_matmul_integer_to_float, 0},
    {MICROSOFT, "QGemm", 1, 1, lower_qgemm, 0},
    {MICROSOFT, "QLinearConv", 1, 1, lower_qlinear_conv, 0},
};
FAMILY(quantized_products, operators);
