// The operators into which ONNX Runtime's optimiser fuses standard ones, taken apart again.
#include "compiler/onnx/quantization.h"

// ---- Normalisations ----

enum { CENTERED, SIMPLIFIED };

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
    struct value *mean = simplified ? zeros_of(b, sum->type, &y.inverse_deviation->shape) : y.mean;
    set_output(op, 1, ir_cast(b, mean, INGOT_FLOAT32));
    set_output(op, 2, ir_cast(b, y.inverse_deviation, INGOT_FLOAT32));
    set_output(op, 3, narrowed(b, sum, input(op, 0)->type));
}

enum { REAL, QUANTIZED };

// What a part of input `index` stands for. Quantised, inputs 2 to 6 each have a scale and a zero point.
static struct value *real_weights(struct lowering *op, int index, struct value *part)
{
    enum { TO_SCALE = 6, TO_ZERO = 11 };
    if (op->variant == REAL)
        return widened(op->builder, part);
    input(op, index);
    return dequantize(op->builder, part, scalar_input(op, index + TO_SCALE),
                      optional_scalar(op, index + TO_ZERO));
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
    set_output(op, 0, narrowed(b, y, type));
    set_output(op, 2, narrowed(b, sum, type));

    struct value *mask = optional_input(op, 7) ? input(op, 7) : number_like(b, ids, 0);
    struct value *tokens = ir_cast(b, ir_equal(b, mask, number_like(b, mask, 1)), INGOT_INT32);
    set_output(op, 1, reduce_away(b, REDUCE_SUM, ir_broadcast(b, tokens, &ids->shape), 2));
}

// ---- Products ----

static void lower_fused_conv(struct lowering *op)
{
    struct value *y = lower_as(op, "Conv", NEWEST, op->input_count, op->inputs);
    set_result(op, fused_activation(op, plus_input(op, widened(op->builder, y), 3)));
}

static void lower_fused_gemm(struct lowering *op)
{
    set_result(op, fused_activation(
                       op, widened(op->builder, lower_as(op, "Gemm", 13, op->input_count, op->inputs))));
}

// Transposing the batch means that the rows come first, before the batch axes.
static struct value *matmul_operand(struct lowering *op, int index, const char *transposed,
                                    const char *batch_transposed)
{
    struct value *x = input(op, index);
    if (attr_int(op, batch_transposed, 0))
        x = move_axis(op->builder, input_of_rank(op, index, 3, MAX_RANK), 0, x->shape.rank - 2);
    return transposed_by(op, x, transposed);
}

static void lower_fused_matmul(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = matmul_operand(op, 0, "transA", "transBatchA");
    struct value *y = numpy_matmul(b, x, matmul_operand(op, 1, "transB", "transBatchB"));
    set_result(op, times(b, widened(b, y), attr_float(op, "alpha", 1)));
}

static const struct operator_row operators[] = {
    {MICROSOFT, "EmbedLayerNormalization", 1, 1, lower_embed_layer_normalization, REAL},
    {MICROSOFT, "FusedConv", 1, 1, lower_fused_conv, 0},
    {MICROSOFT, "FusedGemm", 1, 1, lower_fused_gemm, 0},
    {MICROSOFT, "FusedMatMul", 1, 1, lower_fused_matmul, 0},
    {MICROSOFT, "QEmbedLayerNormalization", 1, 1, lower_embed_layer_normalization, QUANTIZED},
    {MICROSOFT, "SkipLayerNormalization", 1, 1, lower_skip_layer_normalization, CENTERED},
    {MICROSOFT, "SkipSimplifiedLayerNormalization", 1, 1, lower_skip_layer_normalization, SIMPLIFIED},
};
FAMILY(fused_microsoft, operators);
