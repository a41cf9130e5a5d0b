// Mixtures of experts: each token goes through the few small networks that its router ranks highest.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "compiler/onnx/attention.h"
#include "compiler/onnx/builtin.h"
#include "compiler/onnx/quantization.h"

enum { REAL, QUANTIZED };

// The inputs of a layer. The quantised form has its scale between its weights and its bias.
enum { FIRST_WEIGHTS = 2, FIRST_ZERO = 11, ROUTER_WEIGHTS = 14 };

static int weights_input(const struct lowering *op, int layer)
{
    return FIRST_WEIGHTS + layer * (op->variant == QUANTIZED ? 3 : 2);
}

// Older files declare [experts, inputs, outputs] for the same order of elements.
static struct value *by_outputs(struct builder *b, struct value *weights, const struct dim *inputs)
{
    const struct dim *const *dims = weights->shape.dims;
    return dims[1] == inputs ? ir_reshape(b, weights, &(struct shape){3, {dims[0], dims[2], dims[1]}})
                             : weights;
}

// [experts, outputs, inputs]. A scale and a zero point serve a row, or a block of one.
static struct value *dequantized_weights(struct lowering *op, int layer, const struct dim *inputs)
{
    struct builder *b = op->builder;
    int64_t bits = attr_count(op, layer ? "fc2_expert_weight_bits" : "fc1_expert_weight_bits",
                              attr_count(op, "expert_weight_bits", 4));
    if (bits != 2 && bits != 4 && bits != 8)
        unsupported(op, "weights of %" PRId64 " bits are not implemented", bits);
    struct value *codes = ir_unpack(b, input_of_rank(op, weights_input(op, layer), 3, 3), (int)bits);
    codes = by_outputs(b, codes, inputs);
    struct value *scale = input_of_rank(op, weights_input(op, layer) + 1, 2, 3);
    int last = scale->shape.rank - 1;
    struct value *zero = optional_of_rank(op, FIRST_ZERO + layer, last + 1);
    zero = zero ? pad_to(b, ir_unpack(b, zero, (int)bits), last, scale->shape.dims[last])
                : ir_broadcast(b, ir_integer(b, INGOT_UINT8, 1 << (bits - 1)), &scale->shape);
    const struct dim *blocks = last == 2 ? scale->shape.dims[2] : ir_dim(b, 1);
    codes = split_axis(b, codes, 2, blocks, divided(b, codes->shape.dims[2], blocks));
    unsigned added = axes_between(last + 1, 4);
    scale = within_shape(b, ir_unsqueeze(b, scale, added), &codes->shape);
    zero = within_shape(b, ir_unsqueeze(b, zero, added), &codes->shape);
    return merge_axes(b, dequantize(b, codes, scale, zero), 2);
}

// Rows [m, inputs] and their experts [m, s] -> [m, s, outputs]
static struct value *apply_layer(struct lowering *op, int layer, struct value *rows, struct value *experts)
{
    struct builder *b = op->builder;
    const struct dim *inputs = rows->shape.dims[1];
    struct value *weights = op->variant == QUANTIZED
                                ? dequantized_weights(op, layer, inputs)
                                : by_outputs(b, input_of_rank(op, weights_input(op, layer), 3, 3), inputs);
    ir_require_equal(b, weights->shape.dims[0], input(op, 1)->shape.dims[1],
                     "there are {} experts, but the router ranks {}");
    struct value *bias = optional_input(op, weights_input(op, layer + 1) - 1);
    return grouped_matmul(b, rows, as_float32(op, weights, "its weights"), experts, widened(b, bias), true);
}

// Gates and what they multiply take turns along the last axis.
static struct value *swiglu(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    if (attr_int(op, "swiglu_fusion", 0) != 1)
        unsupported(op, "SwiGLU is implemented only with 'swiglu_fusion' 1");
    const struct dim *two = ir_dim(b, 2);
    x = split_axis(b, x, 2, divided(b, x->shape.dims[2], two), two);
    double limit = attr_float(op, "swiglu_limit", INFINITY);
    struct value *gate = ir_min(b, entry_along(b, x, 3, 0), number_like(b, x, limit));
    struct value *linear =
        plus(b, clamp(b, entry_along(b, x, 3, 1), -limit, limit), attr_float(op, "activation_beta", 0));
    struct value *opening = ir_unary(b, OP_SIGMOID, times(b, gate, attr_float(op, "activation_alpha", 1)));
    return ir_mul(b, ir_mul(b, gate, opening), linear);
}

static struct value *activated(struct lowering *op, struct value *x)
{
    enum { RELU, GELU, SILU, IDENTITY, SWIGLU };
    switch (attr_choice(op, "activation_type", "relu|gelu|silu|identity|swiglu")) {
    case RELU:
        return lower_as(op, "Relu", NEWEST, 1, &x);
    case GELU:
        return gelu(op->builder, x, true);
    case SILU:
        return ir_mul(op->builder, x, ir_unary(op->builder, OP_SIGMOID, x));
    case SWIGLU:
        return swiglu(op, x);
    default:
        return x;
    }
}

// How much each chosen expert counts. ONNX Runtime's QMoE always normalises what it takes from the router.
static struct value *shares_of(struct lowering *op, struct value *logits, struct value *experts)
{
    struct builder *b = op->builder;
    struct value *given = optional_input(op, ROUTER_WEIGHTS);
    struct value *all = given ? with_shape(b, widened(b, given), &logits->shape, "its router's weights")
                              : softmax(b, logits, 2);
    struct value *shares = ir_index(b, all, (int[]){0, FROM_INDEX}, &experts, &experts->shape);
    if (attr_is_one(op, "normalize_routing_weights") || (op->variant == QUANTIZED && !given))
        return ir_div(b, shares, one_if_zero(b, ir_reduce(b, REDUCE_SUM, shares, 2)));
    return shares;
}

static void refuse_other_forms(struct lowering *op)
{
    refuse_attribute(op, "use_sparse_mixer");
    refuse_attribute(op, "swiglu_limit_after_activation");
    refuse_input(op, weights_input(op, 2), "fc3_experts_weights");
    if (strcmp(attr_string(op, "quant_type", "int"), "int") != 0 || attr_is_one(op, "weights_prepacked"))
        unsupported(op, "only integer weights that are not prepacked are implemented");
}

static void lower_mixture(struct lowering *op)
{
    struct builder *b = op->builder;
    refuse_other_forms(op);
    struct value *x = as_float32(op, input_of_rank(op, 0, 2, 3), "its input");
    struct value *rows = x->shape.rank == 3 ? merge_axes(b, x, 0) : x;
    struct value *logits = as_float32(op, input_of_rank(op, 1, 2, 2), "its router's scores");
    const struct dim *k = ir_dim(b, attr_count(op, "k", 1));
    ir_require(b, dim_less_equal(k, logits->shape.dims[1]), "cannot choose {} of {} experts", k,
               logits->shape.dims[1]);
    struct shape chosen = {2, {logits->shape.dims[0], k}};
    // Of experts that tie, ONNX Runtime takes the last.
    const struct dim *last = dim_plus(logits->shape.dims[1], -1);
    struct value *reversed = ir_slice(b, logits, 1, last, logits->shape.dims[1], ir_dim(b, -1));
    bool largest = true;
    struct builtin_request ranking = {
        &top_k_kernel, {reversed}, {INGOT_FLOAT32, INGOT_INT64}, {chosen, chosen}, PARAMETERS(largest)};
    struct value *experts = ir_sub(b, ir_dim_scalar(b, last), call_builtin(b, &ranking)[1]);

    struct value *hidden = merge_axes(b, activated(op, apply_layer(op, 0, rows, experts)), 0);
    struct value *y = apply_layer(op, 1, hidden, ir_unsqueeze(b, flattened(b, experts), 2));
    y = split_axis(b, ir_squeeze(b, y, 2), 0, chosen.dims[0], k);
    y = reduce_away(b, REDUCE_SUM, ir_mul(b, y, ir_unsqueeze(b, shares_of(op, logits, experts), 4)), 2);
    set_result(op, ir_reshape(b, y, &x->shape));
}

static const struct operator_row operators[] = {
    {MICROSOFT, "MoE", 1, 1, lower_mixture, REAL},
    {MICROSOFT, "QMoE", 1, 1, lower_mixture, QUANTIZED},
};
FAMILY(experts, operators);
