// The layers of state-space language models, which carry a state from one call to the next.
#include <inttypes.h>
#include <math.h>

#include "compiler/onnx/attention.h"
#include "compiler/onnx/builtin.h"
#include "compiler/onnx/windows.h"

enum { GATED = 1, DELTA = 2 };

static void lower_causal_conv(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 3, 3);
    struct value *weights = input_of_rank(op, 1, 3, 3);
    int64_t channels = static_size(op, weights->shape.dims[0], "the shape of its weights");
    int64_t taps = static_size(op, weights->shape.dims[2], "the shape of its weights");
    int64_t dilation = attr_int(op, "dilation", 1);
    if (taps < 1 || taps > INT32_MAX || dilation < 1 || (taps > 1 && dilation > INT32_MAX))
        invalid("a kernel cannot have the size %" PRId64 " and the dilation %" PRId64, taps, dilation);
    struct shape filters = shape_of_sizes(b->module, 3, (int64_t[]){channels, 1, taps});
    weights = ir_reshape(b, with_shape(b, weights, &filters, "its weights"), &filters);

    const struct dim *zero = ir_dim(b, 0);
    const struct dim *length = x->shape.dims[2];
    struct shape history = {3, {x->shape.dims[0], x->shape.dims[1], ir_dim(b, (taps - 1) * dilation)}};
    struct value *past = optional_input(op, 3) ? with_shape(b, input(op, 3), &history, "its state")
                                               : zeros_of(b, x->type, &history);
    struct value *samples = ir_concat(b, (struct value *[]){past, x}, 2, 2);
    set_output(op, 1, slice_from(b, samples, 2, length, history.dims[2]));

    // With no new samples, one of padding lets a window fit.
    struct window_spec window = {.stride = {1},
                                 .dilation = {taps > 1 ? dilation : 1},
                                 .before = {zero},
                                 .after = {dim_equal(length, zero)}};
    struct value *y = first_along(b, ir_conv(b, samples, weights, channels, &window), 2, length);
    y = with_channel_bias(b, y, optional_input(op, 2));
    set_output(op, 0,
               attr_choice(op, "activation", "none|silu|swish") ? ir_mul(b, y, ir_unary(b, OP_SIGMOID, y))
                                                                : y);
}

// An input of [batch, time, heads * width], as float32 [batch, time, heads, width].
static struct value *by_heads(struct lowering *op, int index, int64_t heads, const char *what)
{
    struct builder *b = op->builder;
    struct value *x = as_float32(op, input_of_rank(op, index, 3, 3), what);
    int64_t size = static_size(op, x->shape.dims[2], "the width of its heads");
    if (size == 0 || size % heads != 0)
        invalid("%s have the width %" PRId64 ", which does not divide into %" PRId64 " heads", what, size,
                heads);
    struct shape shape = input(op, 0)->shape;
    shape.dims[2] = x->shape.dims[2];
    with_shape(b, x, &shape, what);
    shape.dims[2] = ir_dim(b, heads);
    shape_append(&shape, ir_dim(b, size / heads));
    return ir_reshape(b, x, &shape);
}

struct heads {
    int64_t queries, keys, values;
};

static struct heads heads_of(struct lowering *op)
{
    struct heads heads = {attr_required_int(op, "q_num_heads"), attr_required_int(op, "kv_num_heads"),
                          attr_int(op, "v_num_heads", 0)};
    if (heads.queries < 1 || heads.keys < 1 || heads.values < 0 || heads.queries % heads.keys != 0 ||
        (heads.values && (heads.queries != heads.keys || heads.values % heads.keys != 0)))
        invalid("%" PRId64 " query heads, %" PRId64 " key heads and %" PRId64
                " value heads do not go together",
                heads.queries, heads.keys, heads.values);
    heads.values = heads.values ? heads.values : heads.keys;
    return heads;
}

// Adds what the update rule reads: decay factors, and perhaps rates. `each` is [batch, time, heads].
static void add_rule(struct lowering *op, struct builtin_request *call, struct shape each,
                     const struct dim *depth)
{
    struct builder *b = op->builder;
    int rule = (GATED | DELTA) - attr_choice(op, "update_rule", "gated_delta|delta|gated|linear");
    if (!(rule & GATED) != !optional_input(op, 4) || !(rule & DELTA) != !optional_input(op, 5))
        invalid("its decay and beta inputs are not those that its update rule reads");
    if (rule & DELTA)
        call->inputs[5] = ir_broadcast(b, as_float32(op, input_of_rank(op, 5, 3, 3), "its beta"), &each);
    shape_append(&each, ir_dim(b, 1));
    struct value *decays = rule & GATED ? by_heads(op, 4, dim_value(each.dims[2]), "its decays")
                                        : zeros_of(b, INGOT_FLOAT32, &each);
    if (!dim_is(decays->shape.dims[3], 1))
        ir_require_equal(b, decays->shape.dims[3], depth, "a head has {} decays for keys of width {}");
    call->inputs[4] = ir_unary(b, OP_EXP, decays);
}

static void lower_linear_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    struct heads heads = heads_of(op);
    struct value *queries = by_heads(op, 0, heads.queries, "its queries");
    struct value *keys = by_heads(op, 1, heads.keys, "its keys");
    struct value *values = by_heads(op, 2, heads.values, "its values");
    const struct dim *depth = ir_require_equal(b, queries->shape.dims[3], keys->shape.dims[3],
                                               "queries have the width {}, but keys {}");
    const struct dim *const *sizes = values->shape.dims;
    struct shape state = {4, {sizes[0], sizes[2], depth, sizes[3]}};
    struct shape result = {4,
                           {sizes[0], sizes[1], ir_dim(b, max_int(heads.queries, heads.values)), sizes[3]}};
    struct value *past = optional_input(op, 3) ? with_shape(b, input(op, 3), &state, "its state")
                                               : zeros_of(b, input(op, 0)->type, &state);
    struct builtin_request call = {
        .kernel = &linear_attention_kernel,
        .inputs = {queries, keys, values, as_float32(op, past, "its state")},
        .types = {INGOT_FLOAT32, INGOT_FLOAT32, wants_output(op, 2) ? INGOT_FLOAT32 : INGOT_UNDEFINED},
        .shapes = {result, state, {5, {sizes[0], sizes[1], sizes[2], depth, sizes[3]}}}};
    add_rule(op, &call, (struct shape){3, {sizes[0], sizes[1], sizes[2]}}, depth);
    struct value *const *results = call_builtin(b, &call);

    double scale = attr_float(op, "scale", 0);
    struct value *y = times(b, results[0], scale != 0 ? scale : 1 / sqrt((double)dim_value(depth)));
    set_result(op, merge_axes(b, y, 2));
    for (int i = 1; i <= 2; i++)
        if (wants_output(op, i))
            set_output(op, i, ir_cast(b, results[i], past->type));
}

// What com.microsoft adds to these two is for other layouts, and for states that can be rolled back.
static void lower_microsoft_causal_conv(struct lowering *op)
{
    static const char *const added[] = {"channels_last", "input_channel_offset",  "input_channels",
                                        "state_length",  "state_update_capacity", "state_window"};
    for (int i = 0; i < COUNT_OF(added); i++)
        refuse_attribute(op, added[i]);
    if (attr_int(op, "ndim", 1) != 1 || attr_is_one(op, "state_channels_last"))
        unsupported(op, "it is implemented only for one spatial axis, after the channels");
    lower_causal_conv(op);
}

static void lower_microsoft_linear_attention(struct lowering *op)
{
    refuse_attribute(op, "state_window");
    lower_linear_attention(op);
}

static const struct operator_row operators[] = {
    {STANDARD, "CausalConvWithState", 27, NEWEST, lower_causal_conv, 0},
    {STANDARD, "LinearAttention", 27, NEWEST, lower_linear_attention, 0},
    {MICROSOFT, "CausalConvWithState", 1, 1, lower_microsoft_causal_conv, 0},
    {MICROSOFT, "LinearAttention", 1, 1, lower_microsoft_linear_attention, 0},
};
FAMILY(stateful, operators);
