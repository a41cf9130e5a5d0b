// Matrix products and convolutions of 8-bit tensors, with exact int32 sums.
//
// They run on the tuned float32 kernels, in pieces so short that no sum passes 2^24, below which float32
// holds every integer.
#include "onnx/quantization.h"
#include "onnx/rearrange.h"
#include "onnx/windows.h"

enum { EXACT_TERMS = (1 << 24) / (255 * 255) / 16 * 16, MAX_SEPARATE_PIECES = 32 };

static struct value *operand(struct builder *b, struct value *x, struct value *zero)
{
    if (type_bits(x->type) != 8)
        invalid("expected an 8-bit tensor, but found %s", type_name(x->type));
    return centered(b, x, zero);
}

// Pads an axis with zeros and splits it in two.
static struct value *in_pieces(struct builder *b, struct value *x, int axis, const struct dim *pieces,
                               int64_t length)
{
    const struct dim *missing = dim_sub(dim_times(pieces, length), x->shape.dims[axis]);
    x = ir_pad(b, x, axis, ir_dim(b, 0), dim_max(missing, ir_dim(b, 0)), number_like(b, x, 0));
    return split_axis(b, x, axis, pieces, ir_dim(b, length));
}

static struct value *sum_pieces(struct builder *b, struct value *partial, int axis)
{
    return ir_squeeze(b, ir_reduce(b, REDUCE_SUM, ir_cast(b, partial, INGOT_INT32), 1U << axis), 1U << axis);
}

// ---- Matrix products ----

// Separate products keep constant weights in the form that is packed once.
static struct value *exact_matrix_product(struct builder *b, struct value *x, struct value *y)
{
    int left = x->shape.rank - 1;
    int right = y->shape.rank - 2;
    const struct dim *depth =
        ir_require_equal(b, x->shape.dims[left], y->shape.dims[right],
                         "cannot multiply a matrix with {} columns by one with {} rows");
    const struct dim *pieces = dim_over(dim_plus(depth, EXACT_TERMS - 1), EXACT_TERMS);
    if (!dim_is_constant(depth) || dim_value(pieces) > MAX_SEPARATE_PIECES) {
        x = swap_axes(b, in_pieces(b, x, left, pieces, EXACT_TERMS), left - 1, left);
        struct value *partial = ir_matmul(b, x, in_pieces(b, y, right, pieces, EXACT_TERMS));
        return sum_pieces(b, partial, partial->shape.rank - 3);
    }
    struct value *sum = NULL;
    for (int64_t first = 0; !sum || first < dim_value(depth); first += EXACT_TERMS) {
        const struct dim *start = ir_dim(b, first);
        const struct dim *count = ir_dim(b, min_int(EXACT_TERMS, dim_value(depth) - first));
        struct value *columns = slice_from(b, x, left, start, count);
        struct value *partial = ir_matmul(b, columns, slice_from(b, y, right, start, count));
        partial = ir_cast(b, partial, INGOT_INT32);
        sum = sum ? ir_add(b, sum, partial) : partial;
    }
    return sum;
}

// As numpy_matmul() of the centred operands: int32, or float32 for float8 operands.
static struct value *quantized_matmul(struct builder *b, struct quantized left, struct quantized right)
{
    struct value *x = operand(b, left.value, left.zero);
    struct value *y = operand(b, right.value, right.zero);
    if (type_is_float(left.value->type) || type_is_float(right.value->type) || !x->shape.rank ||
        !y->shape.rank)
        return numpy_matmul(b, x, y);
    bool row = x->shape.rank == 1;
    bool column = y->shape.rank == 1;
    x = ir_unsqueeze(b, x, row);
    struct value *product = exact_matrix_product(b, x, ir_unsqueeze(b, y, column ? 2 : 0));
    int rank = product->shape.rank;
    return ir_squeeze(b, product, (unsigned)row << (rank - 2) | (unsigned)column << (rank - 1));
}

enum { ROWS = -2, COLUMNS = -1, NO_INPUT = INT32_MAX };

// x with the scale and zero point that are these inputs. Vectors of them lie along `axis`.
static struct quantized described(struct lowering *op, struct value *x, int scale, int zero, int axis)
{
    struct quantized result = {x, ir_number(op->builder, INGOT_FLOAT32, 1),
                               parameter_along(op, zero, x, axis)};
    if (scale != NO_INPUT) {
        input(op, scale);
        result.scale = ir_cast(op->builder, parameter_along(op, scale, x, axis), INGOT_FLOAT32);
    }
    return result;
}

// A product lacks the rows or columns that a vector operand would give it, and so does its scale.
static struct value *product_scale(struct builder *b, struct quantized x, struct quantized y)
{
    struct value *scale = ir_mul(b, x.scale, y.scale);
    unsigned last = 1U << scale->shape.rank >> 1;
    return ir_squeeze(b, scale,
                      (x.value->shape.rank == 1 ? last >> 1 : 0) | (y.value->shape.rank == 1 ? last : 0));
}

static struct value *scaled(struct builder *b, struct value *sums, struct value *scale)
{
    return dequantize(b, sums, scale, NULL);
}

// The output's scale is input `index`, and its zero point the next.
static struct value *requantize(struct lowering *op, struct value *sums, struct value *scale, int index,
                                ingot_type otherwise)
{
    struct builder *b = op->builder;
    struct quantized y = described(op, sums, index, index + 1, ROWS);
    struct value *steps = scaled(b, sums, ir_div(b, scale, y.scale));
    return quantize_steps(b, steps, y.zero, y.zero ? y.zero->type : otherwise);
}

static void lower_matmul_integer(struct lowering *op)
{
    struct quantized x = described(op, input(op, 0), NO_INPUT, 2, ROWS);
    set_output(op, 0, quantized_matmul(op->builder, x, described(op, input(op, 1), NO_INPUT, 3, COLUMNS)));
}

static void lower_qlinear_matmul(struct lowering *op)
{
    struct builder *b = op->builder;
    struct quantized x = described(op, input(op, 0), 1, 2, ROWS);
    struct quantized y = described(op, input(op, 3), 4, 5, COLUMNS);
    struct value *sums = quantized_matmul(b, x, y);
    set_output(op, 0, requantize(op, sums, product_scale(b, x, y), 6, x.value->type));
}

static struct value *real_product(struct builder *b, struct quantized x, struct quantized y,
                                  struct value *bias)
{
    struct value *sums = ir_cast(b, quantized_matmul(b, x, y), INGOT_FLOAT32);
    return scale_and_shift(b, sums, product_scale(b, x, y), bias);
}

// ONNX Runtime's optimiser may give the two scales in either order. Both broadcast against the product, so a
// vector lies along the columns wherever it stands.
static void lower_matmul_integer_to_float(struct lowering *op)
{
    struct quantized x = described(op, input(op, 0), NO_INPUT, 4, ROWS);
    x.scale = described(op, x.value, 2, NO_INPUT, COLUMNS).scale;
    struct quantized y = described(op, input(op, 1), 3, 5, COLUMNS);
    struct value *product = real_product(op->builder, x, y, optional_input(op, 6));
    set_output(op, 0, ir_cast(op->builder, product, input(op, 2)->type));
}

static void lower_dynamic_quantize_matmul(struct lowering *op)
{
    struct quantized x = quantize_dynamically(op->builder, input(op, 0));
    struct quantized y = described(op, input(op, 1), 2, 3, COLUMNS);
    struct value *product = real_product(op->builder, x, y, optional_input(op, 4));
    set_output(op, 0, ir_cast(op->builder, product, input(op, 0)->type));
}

static struct quantized gemm_operand(struct lowering *op, int index, const char *transposed, int axis)
{
    struct value *x = input_of_rank(op, index, 2, 2);
    return described(op, attr_int(op, transposed, 0) ? swap_axes(op->builder, x, 0, 1) : x, index + 1,
                     index + 2, axis);
}

// With no scale for its output, the result is float32.
static void lower_qgemm(struct lowering *op)
{
    struct builder *b = op->builder;
    struct quantized x = gemm_operand(op, 0, "transA", ROWS);
    struct quantized y = gemm_operand(op, 3, "transB", COLUMNS);
    struct value *sums = quantized_matmul(b, x, y);
    if (optional_input(op, 6))
        sums = ir_add(b, sums, within_shape(b, input(op, 6), &sums->shape));
    struct value *scale = ir_mul(b, times(b, x.scale, attr_float(op, "alpha", 1)), y.scale);
    set_output(op, 0,
               optional_input(op, 7) ? requantize(op, sums, scale, 7, x.value->type)
                                     : scaled(b, sums, scale));
}

// ---- Convolution ----

// Each piece of the channels becomes a group of its own.
static struct value *quantized_conv(struct lowering *op, struct quantized image, struct quantized filters)
{
    struct builder *b = op->builder;
    struct value *x = operand(b, image.value, image.zero);
    struct value *weights = operand(b, filters.value, filters.zero);
    int rank = x->shape.rank;
    int64_t sizes[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        sizes[i] = static_size(op, weights->shape.dims[i], "the shape of its weights");
    struct shape fixed = shape_of_sizes(b->module, rank, sizes);
    weights = ir_reshape(b, weights, &fixed);
    struct window_spec window = window_of(op, x, sizes + 2);
    int64_t taps = dim_value(count_over(b, weights, axes_between(2, rank)));
    if (taps > EXACT_TERMS || sizes[1] == 0) {
        x = ir_cast(b, x, INGOT_INT32);
        return convolve(op, x, ir_cast(b, weights, INGOT_INT32));
    }
    int64_t groups = attr_count(op, "group", 1);
    int64_t pieces = divide_up(sizes[1], EXACT_TERMS / taps);
    // Winograd's algorithm rounds, and it is chosen only for 3x3 kernels in one group.
    if (groups * pieces == 1 && rank >= 4 && sizes[rank - 1] == 3 && sizes[rank - 2] == 3)
        pieces = 2;
    int64_t length = divide_up(sizes[1], pieces);

    const struct dim *group_count = ir_dim(b, groups);
    const struct dim *piece_count = ir_dim(b, pieces);
    const struct dim *per_group = divided(b, fixed.dims[0], group_count);
    ir_require_equal(b, x->shape.dims[1], dim_times(fixed.dims[1], groups),
                     "the input has {} channels, but the weights take {}");
    x = in_pieces(b, split_axis(b, x, 1, group_count, fixed.dims[1]), 2, piece_count, length);
    x = merge_axes(b, merge_axes(b, x, 1), 1);
    weights = in_pieces(b, split_axis(b, weights, 0, group_count, per_group), 2, piece_count, length);
    weights = merge_axes(b, merge_axes(b, swap_axes(b, weights, 1, 2), 0), 0);
    struct value *partial = ir_conv(b, x, weights, groups * pieces, &window);
    partial = split_axis(b, partial, 1, group_count, dim_times(per_group, pieces));
    return merge_axes(b, sum_pieces(b, split_axis(b, partial, 2, piece_count, per_group), 2), 1);
}

static struct quantized filters_of(struct lowering *op, int index, int scale, int zero)
{
    int rank = input_of_rank(op, 0, 3, MAX_RANK)->shape.rank;
    return described(op, input_of_rank(op, index, rank, rank), scale, zero, 0);
}

static void lower_conv_integer(struct lowering *op)
{
    struct quantized x = {input(op, 0), NULL, scalar_input(op, 2)};
    set_output(op, 0, quantized_conv(op, x, filters_of(op, 1, NO_INPUT, 3)));
}

static void lower_qlinear_conv(struct lowering *op)
{
    struct builder *b = op->builder;
    struct quantized filters = filters_of(op, 3, 4, 5);
    bool channels_last = attr_int(op, "channels_last", 0);
    struct value *x = input(op, 0);
    int last = x->shape.rank - 1;
    struct quantized image = described(op, channels_last ? move_axis(b, x, last, 1) : x, 1, 2, 0);
    struct value *sums = with_channel_bias(b, quantized_conv(op, image, filters), optional_input(op, 8));
    struct value *scale = filters.scale->shape.rank > 1 ? swap_axes(b, filters.scale, 0, 1) : filters.scale;
    struct value *y = requantize(op, sums, ir_mul(b, image.scale, scale), 6, x->type);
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
