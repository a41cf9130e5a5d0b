// Building quantisation, and the heavy ops on bytes.
//
// Signed bytes are unsigned ones with the top bit flipped. Quantising to int8 ends with that flip and
// whatever reads int8 starts with it, so the two cancel and the activations between layers are always uint8.
#include <float.h>
#include <math.h>
#include <string.h>

#include "compiler/ir/index.h"
#include "compiler/ir/node.h"

enum { TOP_BIT = 128 };

static struct value *flipped(struct builder *b, struct value *x)
{
    x = ir_binary(b, OP_XOR, x, ir_integer(b, x->type, TOP_BIT));
    return ir_cast(b, x, x->type == INGOT_INT8 ? INGOT_UINT8 : INGOT_INT8);
}

// The uint8 value that x is the flip of, seen through x's views; or NULL.
static struct value *unflipped(struct builder *b, const struct value *x, int views)
{
    const struct node *node = x->producer;
    if (node && node_is_strided_view(node) && views < MAX_VIEW_CHAIN) {
        struct value *base = unflipped(b, node->inputs[0], views + 1);
        return base ? node_repeat(b, node, 1, &base) : NULL;
    }
    const struct node *flip = node && node->op == OP_CAST ? value_made_by(node->inputs[0], OP_XOR) : NULL;
    return flip && flip->inputs[0]->type == INGOT_UINT8 && value_is_number(flip->inputs[1], TOP_BIT) &&
                   shape_equal(&flip->inputs[0]->shape, &x->shape)
               ? flip->inputs[0]
               : NULL;
}

static struct value *as_unsigned(struct builder *b, struct value *x)
{
    return x->type == INGOT_UINT8 ? x : unflipped(b, x, 0) ?: flipped(b, x);
}

// A parameter that is the same everywhere, as a scalar. A weight is not read to find that out.
static struct value *compacted(struct builder *b, struct value *parameter)
{
    int64_t count = shape_fixed_count(&parameter->shape);
    size_t size = type_size(parameter->type);
    if (count == 1)
        return ir_reshape(b, parameter, &(struct shape){0});
    if (count > 1 && parameter->data &&
        memcmp(parameter->data, (const char *)parameter->data + size, value_bytes(parameter) - size) == 0)
        return ir_constant(b, parameter->type, 0, NULL, parameter->data);
    return parameter;
}

static struct value *zero_of(struct builder *b, struct quantized x)
{
    if (x.zero && x.zero->type != x.value->type)
        throw_error(INGOT_BAD_MODEL, "the zero point is %s, but the tensor is %s", type_name(x.zero->type),
                    type_name(x.value->type));
    return x.zero ? compacted(b, x.zero) : ir_integer(b, x.value->type, 0);
}

static struct value *convert(struct builder *b, enum op op, struct value *x, struct value *scale,
                             struct value *zero)
{
    struct value *inputs[] = {x, compacted(b, scale), compacted(b, zero)};
    return node_finish(b, node_create(b, op, COUNT_OF(inputs), inputs, 0, NULL, 1));
}

struct value *ir_quantize(struct builder *b, struct value *x, struct value *scale, struct value *zero)
{
    if (zero->type != INGOT_INT8 || x->foldable)
        return convert(b, OP_QUANTIZE, x, scale, zero);
    return flipped(b, convert(b, OP_QUANTIZE, x, scale, as_unsigned(b, zero)));
}

struct value *ir_dequantize(struct builder *b, struct quantized x)
{
    struct value *zero = zero_of(b, x), *base = x.value->type == INGOT_INT8 ? unflipped(b, x.value, 0) : NULL;
    return convert(b, OP_DEQUANTIZE, base ?: x.value, x.scale, base ? as_unsigned(b, zero) : zero);
}

// The least and greatest of a constant's magnitudes, but for 0. Unknown ones may be anything.
struct magnitudes {
    double least, most;
};

static struct magnitudes magnitudes_of(struct builder *b, struct value *x)
{
    const struct value *constant = ir_fold(b, x);
    struct magnitudes range = {constant ? INFINITY : 0, constant ? 0 : INFINITY};
    const float *numbers = constant ? value_data(constant) : NULL;
    for (int64_t i = 0, count = constant ? shape_fixed_count(&constant->shape) : 0; i < count; i++) {
        range.least = numbers[i] == 0 ? range.least : fmin(range.least, fabsf(numbers[i]));
        range.most = fmax(range.most, fabsf(numbers[i]));
    }
    return range;
}

static struct value *times_scale(struct builder *b, struct value *sums, struct value *scale)
{
    return type_is_float(sums->type) ? ir_mul(b, sums, scale)
                                     : ir_dequantize(b, (struct quantized){sums, scale, NULL});
}

// An integer times a scale loses nothing to underflow. So the scales may be applied in turn, as long as the
// first cannot overflow unless the result does.
struct value *ir_scale_sums(struct builder *b, struct value *sums, struct value *input_scale,
                            struct value *weight_scale)
{
    const double safe = FLT_MAX / 0x1p31;
    struct magnitudes input = magnitudes_of(b, input_scale), weight = magnitudes_of(b, weight_scale);
    if (input_scale->shape.rank == 0 && input.least * weight.least >= FLT_MIN &&
        input.most * weight.most <= FLT_MAX)
        return times_scale(b, sums, ir_mul(b, input_scale, weight_scale));
    if (weight.most <= safe)
        return ir_mul(b, times_scale(b, sums, weight_scale), input_scale);
    if (input.most <= safe)
        return ir_mul(b, times_scale(b, sums, input_scale), weight_scale);
    struct value *is_less = ir_less(b, ir_unary(b, OP_ABS, input_scale), ir_unary(b, OP_ABS, weight_scale));
    sums = times_scale(b, sums, ir_select(b, is_less, input_scale, weight_scale));
    return ir_mul(b, sums, ir_select(b, is_less, weight_scale, input_scale));
}

// In two steps, the first of which the kernel that makes x can take on its way, and on all threads.
static struct value *extreme_of(struct builder *b, enum reduction kind, struct value *x, unsigned axes)
{
    enum { IMAGE_RANK = 4, LINES = 1 << 0 | 1 << 2 };
    int rank = x->shape.rank;
    x = ir_reduce(b, kind, x, axes & (rank == IMAGE_RANK ? ~(unsigned)LINES : 1U << rank >> 1));
    x = ir_reduce(b, kind, x, axes);
    return (kind == REDUCE_MIN ? ir_min : ir_max)(b, x, ir_number(b, INGOT_FLOAT32, 0));
}

struct quantized ir_quantize_range(struct builder *b, struct value *x, unsigned axes,
                                   struct value *least_scale)
{
    struct value *low = extreme_of(b, REDUCE_MIN, x, axes), *high = extreme_of(b, REDUCE_MAX, x, axes);
    struct value *scale = ir_div(b, ir_sub(b, high, low), ir_number(b, INGOT_FLOAT32, UINT8_MAX));
    scale = least_scale ? ir_max(b, scale, least_scale) : scale;
    scale = ir_select(b, ir_equal(b, low, high), ir_number(b, INGOT_FLOAT32, 1), scale);
    struct value *zero = ir_quantize(b, ir_unary(b, OP_NEG, low), scale, ir_integer(b, INGOT_UINT8, 0));
    return (struct quantized){ir_quantize(b, x, scale, zero), compacted(b, scale), compacted(b, zero)};
}

// ---- Several numbers to a byte ----

static const uint8_t shifts[][4] = {[2] = {0, 2, 4, 6}, [4] = {0, 4}};

struct value *ir_unpack(struct builder *b, struct value *bytes, int bits)
{
    if (bytes->type != INGOT_UINT8 || bytes->shape.rank == 0)
        throw_error(INGOT_BAD_MODEL, "expected rows of numbers packed into uint8, but found %s %s",
                    type_name(bytes->type), shape_text(b->module, &bytes->shape));
    if (bits == 8)
        return bytes;
    struct shape shape = bytes->shape;
    int64_t per_byte = 8 / bits;
    shape.dims[shape.rank - 1] = dim_times(shape.dims[shape.rank - 1], per_byte);
    struct value *x = ir_binary(b, OP_SHIFT_RIGHT, ir_unsqueeze(b, bytes, 1U << shape.rank),
                                ir_constant(b, INGOT_UINT8, 1, &per_byte, shifts[bits]));
    return ir_reshape(b, ir_and(b, x, ir_integer(b, INGOT_UINT8, (1 << bits) - 1)), &shape);
}

struct value *value_packed_in(const struct value *x, int *bits)
{
    const struct node *masked =
        value_made_by(x, OP_RESHAPE) ? value_made_by(x->producer->inputs[0], OP_AND) : NULL;
    const struct node *shift = masked ? value_made_by(masked->inputs[0], OP_SHIFT_RIGHT) : NULL;
    double mask;
    if (!shift || x->type != INGOT_UINT8 || !value_as_number(masked->inputs[1], &mask) ||
        (mask != 3 && mask != 15))
        return NULL;
    int width = mask == 3 ? 2 : 4;
    const struct value *counts = shift->inputs[1], *bytes = shift->inputs[0];
    if (!value_is_constant(counts) || counts->shape.rank != 1 || !dim_is(counts->shape.dims[0], 8 / width) ||
        memcmp(counts->data, shifts[width], (size_t)(8 / width)) != 0 || bytes->shape.rank == 0 ||
        !dim_is(bytes->shape.dims[bytes->shape.rank - 1], 1))
        return NULL;
    *bits = width;
    return shift->inputs[0];
}

// ---- Heavy ops ----

static struct quantized operand(struct builder *b, struct quantized x)
{
    if (x.value->type != INGOT_UINT8 && x.value->type != INGOT_INT8)
        throw_error(INGOT_BAD_MODEL, "expected an 8-bit tensor, but found %s", type_name(x.value->type));
    return (struct quantized){.value = x.value, .zero = zero_of(b, x)};
}

static struct value *finish_product(struct builder *b, struct node *node, struct quantized x,
                                    struct quantized w, const struct dim *columns)
{
    struct value *inputs[INTEGER_OPERANDS] = {as_unsigned(b, x.value), w.value, as_unsigned(b, x.zero),
                                              w.zero};
    struct value *base = w.value->type == INGOT_INT8 ? unflipped(b, w.value, 0) : NULL;
    if (base) {
        inputs[1] = base;
        inputs[WEIGHT_ZERO] = as_unsigned(b, w.zero);
    }
    struct shape flat = {1, {shape_count(b->module, &w.zero->shape)}};
    if (w.zero->shape.rank > 0)
        inputs[WEIGHT_ZERO] =
            ir_broadcast(b, ir_reshape(b, inputs[WEIGHT_ZERO], &flat), &(struct shape){1, {columns}});
    return node_repeat(b, node, INTEGER_OPERANDS, inputs);
}

// The kernel takes a zero point for each column, but not for each batch too. Those are subtracted afterwards,
// each times the sum of the row that it met.
struct value *ir_integer_matmul(struct builder *b, struct quantized x, struct quantized y)
{
    x = operand(b, x);
    y = operand(b, y);
    struct shape column = {2, {matmul_depth(b, x.value, y.value), ir_dim(b, 1)}};
    const struct shape *zeros = &y.zero->shape;
    if (zeros->rank == 0 || shape_count(b->module, zeros) == zeros->dims[zeros->rank - 1])
        return finish_product(b, node_create(b, OP_MATMUL, 0, NULL, 0, NULL, 1), x, y,
                              y.value->shape.dims[y.value->shape.rank - 1]);
    struct quantized ones = {.value = ir_broadcast(b, ir_integer(b, INGOT_UINT8, 1), &column)};
    struct value *shares = ir_mul(b, ir_cast(b, y.zero, INGOT_INT32), ir_integer_matmul(b, x, ones));
    return ir_sub(b, ir_integer_matmul(b, x, (struct quantized){.value = y.value}), shares);
}

struct value *ir_integer_conv(struct builder *b, const struct node *window, struct quantized x,
                              struct quantized weights)
{
    struct node *conv = node_copy(b, window, 0, NULL);
    conv->op = OP_CONV;
    conv->attributes.window.groups = window->op == OP_CONV
                                         ? window->attributes.window.groups
                                         : max_int(dim_value(weights.value->shape.dims[0]), 1);
    return finish_product(b, conv, operand(b, x), operand(b, weights), weights.value->shape.dims[0]);
}

struct value *ir_byte_max_pool(struct builder *b, const struct node *window, struct value *x)
{
    enum { MOST_TAPS = 1024 }; // the kernel reads padding too, which a larger window may be nearly all
    double taps = 1;
    for (int i = 0; i < x->shape.rank - 2; i++)
        taps *= (double)window->attributes.window.kernel[i];
    if (taps > MOST_TAPS || (x->type != INGOT_UINT8 && x->type != INGOT_INT8))
        return NULL;
    struct value *bytes = as_unsigned(b, x), *maxima = node_repeat(b, window, 1, &bytes);
    return x->type == INGOT_INT8 ? flipped(b, maxima) : maxima;
}
