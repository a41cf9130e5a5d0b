// ONNX Runtime's QLinear operators, each a float operator between a dequantisation and a quantisation.
// A quantised input is followed by its scale and its zero point.
#include <string.h>

#include "compiler/onnx/quantization.h"
#include "compiler/onnx/windows.h"

static struct value *scale_input(struct lowering *op, int index)
{
    return ir_cast(op->builder, scalar_input(op, index), INGOT_FLOAT32);
}

static struct value *real_input(struct lowering *op, int index)
{
    struct value *scale = scale_input(op, index + 1);
    return dequantize(op->builder, input(op, index), scale, optional_scalar(op, index + 2));
}

// The output's scale is input `index`. It has the type of its zero point, or else that of input `like`.
static void set_quantized(struct lowering *op, struct value *y, int index, int like)
{
    struct builder *b = op->builder;
    struct value *zero = optional_scalar(op, index + 1);
    ingot_type type = zero ? zero->type : input(op, like)->type;
    set_output(op, 0, quantize(b, y, scale_input(op, index), zero, type));
}

static void lower_binary(struct lowering *op)
{
    struct value *x = real_input(op, 0);
    set_quantized(op, ir_binary(op->builder, op->variant, x, real_input(op, 3)), 6, 0);
}

enum { AS_STANDARD, AVERAGE_POOL };

// The standard operator of the same name has the same attributes in opset 11.
static void lower_unary(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = real_input(op, 0);
    bool channels_last = attr_int(op, "channels_last", 0);
    int last = channels_last ? input_of_rank(op, 0, 2, MAX_RANK)->shape.rank - 1 : 0;
    x = channels_last ? move_axis(b, x, last, 1) : x;
    struct value *y = op->variant == AVERAGE_POOL ? qlinear_average_pool(op, x)
                                                  : lower_as(op, op->node->op + strlen("QLinear"), 11, 1, &x);
    set_quantized(op, channels_last ? move_axis(b, y, 1, last) : y, 3, 0);
}

static void lower_softmax(struct lowering *op)
{
    struct value *x = real_input(op, 0);
    int64_t axis = attr_int(op, "axis", -1);
    unsigned axes = attr_required_int(op, "opset") < 13 ? axes_from(x, axis) : one_axis(x, axis);
    set_quantized(op, softmax(op->builder, x, axes), 3, 0);
}

static void lower_where(struct lowering *op)
{
    struct value *x = real_input(op, 1);
    struct value *y = real_input(op, 4);
    set_quantized(op, ir_select(op->builder, input(op, 0), x, y), 7, 1);
}

static void lower_concat(struct lowering *op)
{
    int count = (op->input_count - 2) / 3;
    if (count < 1 || op->input_count != 2 + 3 * count)
        invalid("expected two inputs, then three for each tensor, but found %d", op->input_count);
    struct value **parts = NEW_ARRAY(op->arena, struct value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = real_input(op, 2 + 3 * i);
    set_quantized(op, lower_as(op, "Concat", 13, count, parts), 0, 2);
}

static const struct operator_row operators[] = {
    {MICROSOFT, "QLinearAdd", 1, 1, lower_binary, OP_ADD},
    {MICROSOFT, "QLinearAveragePool", 1, 1, lower_unary, AVERAGE_POOL},
    {MICROSOFT, "QLinearConcat", 1, 1, lower_concat, 0},
    {MICROSOFT, "QLinearGlobalAveragePool", 1, 1, lower_unary, AS_STANDARD},
    {MICROSOFT, "QLinearLeakyRelu", 1, 1, lower_unary, AS_STANDARD},
    {MICROSOFT, "QLinearMul", 1, 1, lower_binary, OP_MUL},
    {MICROSOFT, "QLinearReduceMean", 1, 1, lower_unary, AS_STANDARD},
    {MICROSOFT, "QLinearSigmoid", 1, 1, lower_unary, AS_STANDARD},
    {MICROSOFT, "QLinearSoftmax", 1, 1, lower_softmax, 0},
    {MICROSOFT, "QLinearWhere", 1, 1, lower_where, 0},
};
FAMILY(qlinear, operators);
