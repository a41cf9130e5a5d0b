// Conversions between real and quantised tensors.
#include "compiler/onnx/quantization.h"

static struct value *cast_like(struct builder *b, struct value *parameter, const struct value *x)
{
    return within_shape(b, ir_cast(b, parameter, x->type), &x->shape);
}

struct value *centered(struct builder *b, struct value *x, struct value *zero)
{
    x = ir_cast(b, x, INGOT_FLOAT32);
    double number = 1;
    if (!zero || (value_as_number(zero, &number) && number == 0))
        return x;
    return ir_sub(b, x, cast_like(b, zero, x));
}

// The result has the scale's type or float32.
static struct value *dequantize_as(struct builder *b, struct value *x, struct value *scale,
                                   struct value *zero)
{
    if (!type_is_integer(x->type) || (zero && zero->type != x->type))
        return ir_mul(b, centered(b, x, zero), within_shape(b, ir_cast(b, scale, INGOT_FLOAT32), &x->shape));
    return ir_dequantize(
        b, (struct quantized){x, within_shape(b, scale, &x->shape), zero ? cast_like(b, zero, x) : NULL});
}

struct value *dequantize(struct builder *b, struct value *x, struct value *scale, struct value *zero)
{
    return dequantize_as(b, x, ir_cast(b, scale, INGOT_FLOAT32), zero);
}

struct value *quantize(struct builder *b, struct value *x, struct value *scale, struct value *zero,
                       ingot_type type)
{
    if (!type_is_float(type))
        return ir_quantize(b, x, scale ? cast_like(b, scale, x) : number_like(b, x, 1),
                           zero ? within_shape(b, zero, &x->shape) : ir_integer(b, type, 0));
    x = scale ? ir_div(b, x, cast_like(b, scale, x)) : x;
    // Subtracting 0 - zero, unlike adding it, keeps the sign of -0.
    if (zero)
        x = ir_sub(b, x, ir_sub(b, number_like(b, x, 0), cast_like(b, zero, x)));
    return saturating_cast(b, x, type);
}

struct quantized quantize_dynamically(struct builder *b, struct value *x)
{
    return ir_quantize_range(b, ir_cast(b, x, INGOT_FLOAT32), axes_between(0, x->shape.rank), NULL);
}

// Whether a parameter is one number for all of x. One of symbolic size must be, if it cannot be one of
// `rank` axes that varies along `axis`.
static bool is_per_tensor(const struct value *parameter, int rank, const struct value *x, int64_t axis)
{
    int64_t count = shape_fixed_count(&parameter->shape);
    bool may_vary = parameter->shape.rank == rank && axis >= -x->shape.rank && axis < x->shape.rank;
    return count == 1 || (count < 0 && !may_vary);
}

struct value *parameter_along(struct lowering *op, int index, const struct value *x, int64_t axis)
{
    struct value *parameter = optional_input(op, index);
    if (!parameter || is_per_tensor(parameter, (int)min_int(parameter->shape.rank, x->shape.rank), x, axis))
        return optional_scalar(op, index);
    if (parameter->shape.rank != 1)
        return parameter;
    return along_axis(op->builder, parameter, axis_index(axis, x->shape.rank), x->shape.rank);
}

// A scale or zero point for the whole of x, for each place along an axis, or for each block of places.
static struct value *linear_parameter(struct lowering *op, int index, const struct value *x)
{
    struct value *parameter = optional_input(op, index);
    int64_t listed_axis = attr_int(op, "axis", 1);
    bool blocked = attr_int(op, "block_size", 0);
    if (!parameter || is_per_tensor(parameter, blocked ? x->shape.rank : 1, x, listed_axis))
        return optional_scalar(op, index);
    if (!blocked) {
        input_of_rank(op, index, 1, 1);
        return parameter_along(op, index, x, listed_axis);
    }
    input_of_rank(op, index, x->shape.rank, x->shape.rank);
    return over_blocks(op->builder, parameter, x, axis_index(listed_axis, x->shape.rank),
                       attr_count(op, "block_size", 0));
}

struct value *over_blocks(struct builder *b, struct value *parameter, const struct value *x, int axis,
                          int64_t block)
{
    const struct dim *size = x->shape.dims[axis];
    struct shape shape = parameter->shape;
    shape.dims[axis] = dim_over(dim_plus(size, block - 1), block);
    const struct dim *single = dim_equal(shape_count(b->module, &parameter->shape), ir_dim(b, 1));
    ir_require(b, dim_max(dim_equal(parameter->shape.dims[axis], shape.dims[axis]), single),
               "there are {} scales or zero points for {} blocks", parameter->shape.dims[axis],
               shape.dims[axis]);
    parameter = ir_broadcast(b, parameter, &shape);
    return first_along(b, repeat_elements(b, parameter, axis, block), axis, size);
}

static struct value *rounded_to(struct builder *b, struct value *x, ingot_type precision)
{
    return widened(b, ir_cast(b, x, precision));
}

static void lower_quantize_linear(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    ingot_type scale_type = input(op, 1)->type;
    struct value *scale = linear_parameter(op, 1, x);
    struct value *zero = linear_parameter(op, 2, x);
    ingot_type type = attr_type(op, "output_dtype", zero ? zero->type : INGOT_UINT8);
    if (zero && zero->type != type)
        invalid("the zero point is %s, but attribute 'output_dtype' is %s", type_name(zero->type),
                type_name(type));
    // Unless the node asks for it, a quotient that becomes an integer is not rounded to half precision first.
    bool divides_as_x = scale_type == x->type && type_is_float(x->type) && type_is_float(type);
    ingot_type precision = attr_type(op, "precision", divides_as_x ? x->type : INGOT_FLOAT32);
    if (!type_is_float(precision))
        invalid("attribute 'precision' cannot be %s", type_name(precision));
    x = rounded_to(b, x, precision);
    scale = rounded_to(b, scale, precision);
    // A float8 type's zero point is always 0.
    bool overflows = type_is_float(type) && type_bits(type) == 8 && !attr_int(op, "saturate", 1);
    if (overflows || precision != INGOT_FLOAT32) {
        x = rounded_to(b, ir_div(b, x, cast_like(b, scale, x)), precision);
        scale = NULL;
    }
    set_output(op, 0,
               overflows ? ir_cast(b, x, type)
                         : quantize(b, ir_cast(b, x, INGOT_FLOAT32), scale, zero, type));
}

static void lower_dequantize_linear(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    ingot_type scale_type = input(op, 1)->type;
    ingot_type type = attr_type(op, "output_dtype", type_bits(scale_type) > 8 ? scale_type : INGOT_FLOAT32);
    struct value *parameters[] = {linear_parameter(op, 1, x), linear_parameter(op, 2, x)};
    // A matrix's whole blocks get an axis of their own, so that a product can take them as they are stored.
    int64_t block = attr_int(op, "block_size", 0);
    if (block > 0 && x->foldable && x->shape.rank == 2 && parameters[0]->shape.rank == 2) {
        int axis = axis_index(attr_int(op, "axis", 1), 2);
        int64_t size = dim_value(x->shape.dims[axis]);
        for (int i = 0; i < COUNT_OF(parameters) && size % block == 0; i++)
            if (parameters[i] && parameters[i]->shape.rank == 2)
                parameters[i] = ir_unsqueeze(b, input(op, 1 + i), 2U << axis);
        if (size % block == 0)
            x = split_axis(b, x, axis, ir_dim(b, size / block), ir_dim(b, block));
    }
    // A result in half precision is then held as any other is, with no cast to part it from a product.
    bool is_half = type == scale_type && type_is_float(type) && type_bits(type) == 16;
    struct value *y = (is_half ? dequantize_as : dequantize)(b, x, parameters[0], parameters[1]);
    set_output(op, 0, ir_cast(b, ir_reshape(b, y, &input(op, 0)->shape), type));
}

static void lower_dynamic_quantize_linear(struct lowering *op)
{
    struct quantized y = quantize_dynamically(op->builder, input(op, 0));
    set_output(op, 0, y.value);
    set_output(op, 1, y.scale);
    set_output(op, 2, y.zero);
}

static const struct operator_row operators[] = {
    {STANDARD, "DequantizeLinear", 10, NEWEST, lower_dequantize_linear, 0},
    {STANDARD, "DynamicQuantizeLinear", 11, NEWEST, lower_dynamic_quantize_linear, 0},
    {STANDARD, "QuantizeLinear", 10, NEWEST, lower_quantize_linear, 0},
    {MICROSOFT, "DequantizeLinear", 1, 1, lower_dequantize_linear, 0},
    {MICROSOFT, "QuantizeLinear", 1, 1, lower_quantize_linear, 0},
};
FAMILY(quantize, operators);
