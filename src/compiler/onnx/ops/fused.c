// The operators into which ONNX Runtime's optimiser fuses standard ones, taken apart again.
#include <string.h>

#include "compiler/onnx/quantization.h"
#include "compiler/onnx/rearrange.h"

static void set_result(struct lowering *op, struct value *y)
{
    set_output(op, 0, ir_cast(op->builder, y, input(op, 0)->type));
}

// Adds an input to x, unless it is left out.
static struct value *plus_input(struct lowering *op, struct value *x, int index)
{
    struct builder *b = op->builder;
    struct value *addend = optional_input(op, index);
    return addend ? ir_add(b, x, within_shape(b, ir_cast(b, addend, x->type), &x->shape)) : x;
}

// ---- Normalisations ----

enum { CENTERED, SIMPLIFIED };

static void lower_simplified_layer_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct value *scale = input(op, 1);
    struct normalized y =
        normalize_rms(b, x, axes_from(x, attr_int(op, "axis", -1)), attr_float(op, "epsilon", 1e-5F));
    set_output(op, 0, ir_cast(b, scale_and_shift(b, y.value, scale, NULL), scale->type));
    set_output(op, 1, ir_cast(b, y.inverse_deviation, attr_type(op, "stash_type", INGOT_FLOAT32)));
}

// The simplified form has no shift, so its bias comes one input sooner. Its mean is 0.
static void lower_skip_layer_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    bool simplified = op->variant == SIMPLIFIED;
    input(op, 1);
    struct value *sum = plus_input(op, plus_input(op, widened(b, input(op, 0)), 1), simplified ? 3 : 4);
    double epsilon = attr_float(op, "epsilon", 1e-12F);
    struct normalized y = (simplified ? normalize_rms : standardize)(b, sum, one_axis(sum, -1), epsilon);
    set_result(op, scale_and_shift(b, y.value, input(op, 2), simplified ? NULL : optional_input(op, 3)));
    struct value *mean =
        simplified ? ir_broadcast(b, number_like(b, sum, 0), &y.inverse_deviation->shape) : y.mean;
    set_output(op, 1, ir_cast(b, mean, INGOT_FLOAT32));
    set_output(op, 2, ir_cast(b, y.inverse_deviation, INGOT_FLOAT32));
    set_output(op, 3, ir_cast(b, sum, input(op, 0)->type));
}

enum { REAL, QUANTIZED };

// What a part of input `index` stands for. Quantised, inputs 2 to 6 each have a scale and a zero point.
static struct value *real_weights(struct lowering *op, int index, struct value *part)
{
    enum { TO_SCALE = 6, TO_ZERO = 11 };
    if (op->variant == REAL)
        return part ? widened(op->builder, part) : NULL;
    input(op, index);
    input(op, index + TO_SCALE);
    return dequantize(op->builder, part, scalar_input(op, index + TO_SCALE),
                      scalar_input(op, index + TO_ZERO));
}

static struct value *embedding(struct lowering *op, int table, struct value *ids)
{
    return real_weights(op, table, rows_at(op->builder, input_of_rank(op, table, 2, 2), ids));
}

// Its second output counts the tokens of each sequence that are not padding.
static void lower_embed_layer_normalization(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *ids = input_of_rank(op, 0, 2, 2);
    struct value *sum = embedding(op, 2, ids);
    bool is_real = op->variant == REAL;
    struct value *places = is_real && optional_input(op, 8) ? input(op, 8) : ir_iota(b, ids->shape.dims[1]);
    sum = ir_add(b, sum, within_shape(b, embedding(op, 3, places), &sum->shape));
    if (optional_input(op, 1))
        sum = ir_add(b, sum, within_shape(b, embedding(op, 4, input(op, 1)), &sum->shape));
    struct value *y = standardize(b, sum, one_axis(sum, -1), attr_float(op, "epsilon", 1e-12F)).value;
    y = scale_and_shift(b, y, real_weights(op, 5, input(op, 5)), real_weights(op, 6, optional_input(op, 6)));
    ingot_type type = input(op, is_real ? 2 : 8)->type;
    set_output(op, 0, ir_cast(b, y, type));
    set_output(op, 2, ir_cast(b, sum, type));

    struct value *mask = optional_input(op, 7) ? input(op, 7) : number_like(b, ids, 0);
    struct value *tokens = ir_cast(b, ir_equal(b, mask, number_like(b, mask, 1)), INGOT_INT32);
    set_output(op, 1, ir_squeeze(b, ir_reduce(b, REDUCE_SUM, ir_broadcast(b, tokens, &ids->shape), 2), 2));
}

// ---- Activations ----

enum { EXACT, BY_TANH };

static void lower_gelu(struct lowering *op)
{
    struct value *x = plus_input(op, widened(op->builder, input(op, 0)), 1);
    set_result(op, op->variant == BY_TANH ? gelu_tanh(op->builder, x) : gelu(op->builder, x));
}

static void lower_quick_gelu(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    set_result(op, ir_mul(b, x, sigmoid(b, times(b, x, attr_float(op, "alpha", 1.702F)))));
}

enum { MOST_PARAMETERS = 2 };

// Each but the last two is the standard operator, in an opset where these are its attributes.
static const struct activation {
    const char *name;
    int opset;
    const char *parameters[MOST_PARAMETERS];
} activations[] = {
    {"Celu", NEWEST, {"alpha"}},
    {"Clip", 6, {"min", "max"}},
    {"Elu", NEWEST, {"alpha"}},
    {"HardSigmoid", NEWEST, {"alpha", "beta"}},
    {"HardSwish", NEWEST, {0}},
    {"LeakyRelu", NEWEST, {"alpha"}},
    {"Relu", NEWEST, {0}},
    {"Selu", NEWEST, {"alpha", "gamma"}},
    {"Sigmoid", NEWEST, {0}},
    {"Softplus", NEWEST, {0}},
    {"Softsign", NEWEST, {0}},
    {"Tanh", NEWEST, {0}},
    {"ThresholdedRelu", NEWEST, {"alpha"}},
    {"ParametricSoftplus", 0, {"alpha", "beta"}},
    {"ScaledTanh", 0, {"alpha", "beta"}},
};

// FusedConv lists its activation's parameters, and FusedGemm names them.
static float activation_parameter(struct lowering *op, const struct activation *activation, int index)
{
    const struct onnx_attribute *listed = attr_of_kind(op, "activation_params", ATTRIBUTE_FLOAT, true);
    if (listed && index < listed->floats.count)
        return listed->floats.items[index];
    const char *name = arena_format(op->arena, "activation_%s", activation->parameters[index]);
    if (!attr_any(op, name))
        invalid("parameter '%s' of %s is required, but is missing", activation->parameters[index],
                activation->name);
    return (float)attr_float(op, name, 0);
}

static struct value *apply_activation(struct lowering *op, const struct activation *activation,
                                      struct value *x)
{
    struct builder *b = op->builder;
    struct onnx_node node = {0};
    float values[MOST_PARAMETERS] = {0};
    for (int i = 0; i < MOST_PARAMETERS && activation->parameters[i]; i++) {
        values[i] = activation_parameter(op, activation, i);
        LIST_PUSH(
            op->arena, &node.attributes,
            {activation->parameters[i], "", ATTRIBUTE_FLOAT, .floats = {.items = &values[i], .count = 1}});
    }
    if (!activation->opset) {
        x = times(b, x, values[1]);
        return times(b,
                     strcmp(activation->name, "ScaledTanh") == 0 ? ir_unary(b, OP_TANH, x) : softplus(b, x),
                     values[0]);
    }
    struct lowering alone = *op;
    alone.node = &node;
    return lower_as(&alone, activation->name, activation->opset, 1, &x);
}

static struct value *activate(struct lowering *op, struct value *x)
{
    const char *name = attr_string(op, "activation", "");
    for (int i = 0; i < COUNT_OF(activations); i++)
        if (strcmp(name, activations[i].name) == 0)
            return apply_activation(op, &activations[i], x);
    if (name[0])
        unsupported(op, "the activation '%s' is not implemented", name);
    return x;
}

// ---- Products ----

static void lower_fused_conv(struct lowering *op)
{
    struct value *y = lower_as(op, "Conv", NEWEST, op->input_count, op->inputs);
    set_result(op, activate(op, plus_input(op, widened(op->builder, y), 3)));
}

static void lower_fused_gemm(struct lowering *op)
{
    set_result(op, activate(op, widened(op->builder, lower_as(op, "Gemm", 13, op->input_count, op->inputs))));
}

// Transposing the batch means that the rows come first, before the batch axes.
static struct value *matmul_operand(struct lowering *op, int index, const char *transposed,
                                    const char *batch_transposed)
{
    struct value *x = input(op, index);
    int rank = x->shape.rank;
    if (attr_int(op, batch_transposed, 0))
        x = move_axis(op->builder, input_of_rank(op, index, 3, MAX_RANK), 0, rank - 2);
    return attr_int(op, transposed, 0) && rank > 1 ? swap_axes(op->builder, x, rank - 2, rank - 1) : x;
}

static void lower_fused_matmul(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = matmul_operand(op, 0, "transA", "transBatchA");
    struct value *y = numpy_matmul(b, x, matmul_operand(op, 1, "transB", "transBatchB"));
    set_result(op, times(b, widened(b, y), attr_float(op, "alpha", 1)));
}

static const struct operator_row operators[] = {
    // ONNX Runtime writes this one into the standard domain, which does not define it.
    {STANDARD, "SimplifiedLayerNormalization", 1, NEWEST, lower_simplified_layer_normalization, 0},
    {MICROSOFT, "BiasGelu", 1, 1, lower_gelu, EXACT},
    {MICROSOFT, "EmbedLayerNormalization", 1, 1, lower_embed_layer_normalization, REAL},
    {MICROSOFT, "FastGelu", 1, 1, lower_gelu, BY_TANH},
    {MICROSOFT, "FusedConv", 1, 1, lower_fused_conv, 0},
    {MICROSOFT, "FusedGemm", 1, 1, lower_fused_gemm, 0},
    {MICROSOFT, "FusedMatMul", 1, 1, lower_fused_matmul, 0},
    {MICROSOFT, "Gelu", 1, 1, lower_gelu, EXACT},
    {MICROSOFT, "QEmbedLayerNormalization", 1, 1, lower_embed_layer_normalization, QUANTIZED},
    {MICROSOFT, "QuickGelu", 1, 1, lower_quick_gelu, 0},
    {MICROSOFT, "SimplifiedLayerNormalization", 1, 1, lower_simplified_layer_normalization, 0},
    {MICROSOFT, "SkipLayerNormalization", 1, 1, lower_skip_layer_normalization, CENTERED},
    {MICROSOFT, "SkipSimplifiedLayerNormalization", 1, 1, lower_skip_layer_normalization, SIMPLIFIED},
};
FAMILY(fused, operators);
