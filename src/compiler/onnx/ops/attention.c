// Scaled dot-product attention: two matrix products and the softmax between them.
#include "compiler/onnx/attention.h"

#include <float.h>
#include <math.h>

#include "compiler/onnx/scope.h"

struct value *split_heads(struct builder *b, struct value *x, const struct dim *heads)
{
    return swap_axes(b, split_axis(b, x, 2, heads, divided(b, x->shape.dims[2], heads)), 1, 2);
}

struct value *merge_heads(struct builder *b, struct value *x)
{
    return merge_axes(b, swap_axes(b, x, 1, 2), 2);
}

struct cache cache_inputs(struct lowering *op, int index)
{
    if (!optional_input(op, index) != !optional_input(op, index + 1))
        invalid("past keys and past values must be given together");
    struct value *keys = widened(op->builder, optional_of_rank(op, index, 4));
    return (struct cache){keys, widened(op->builder, optional_of_rank(op, index + 1, 4))};
}

const struct dim *prepend_cache(struct builder *b, struct attention *attention, struct cache cache)
{
    if (!cache.keys)
        return ir_dim(b, 0);
    attention->key = ir_concat(b, (struct value *[]){cache.keys, attention->key}, 2, 2);
    attention->value = ir_concat(b, (struct value *[]){cache.values, attention->value}, 2, 2);
    return cache.keys->shape.dims[2];
}

// ---- Masks ----

void add_bias(struct builder *b, struct attention *attention, struct value *bias)
{
    if (!bias)
        return;
    bias = ir_cast(b, bias, attention->query->type);
    attention->bias = attention->bias ? ir_add(b, attention->bias, bias) : bias;
}

void allow_only(struct builder *b, struct attention *attention, struct value *allowed)
{
    attention->allowed = attention->allowed ? ir_and(b, attention->allowed, allowed) : allowed;
}

struct value *key_positions(struct builder *b, const struct attention *attention)
{
    return ir_iota(b, attention->key->shape.dims[2]);
}

// Positions are compared as int32, which fills the same vector lanes as the scores.
void allow_window(struct builder *b, struct attention *attention, struct value *offset, int64_t before,
                  int64_t after)
{
    enum { FARTHEST = 1 << 29 };
    const struct dim *queries = attention->query->shape.dims[2];
    const struct dim *longest = dim_max(queries, attention->key->shape.dims[2]);
    ir_require(b, dim_less(longest, ir_dim(b, FARTHEST)), "a sequence of {} is over the limit of {}", longest,
               ir_dim(b, FARTHEST - 1));
    struct value *here = ir_cast(b, ir_add(b, positions(b, queries, 0, 2), offset), INGOT_INT32);
    struct value *keys = ir_cast(b, key_positions(b, attention), INGOT_INT32);
    if (before >= 0 && before < FARTHEST)
        allow_only(b, attention, ir_less_equal(b, plus(b, here, (double)-before), keys));
    if (after >= 0 && after < FARTHEST)
        allow_only(b, attention, ir_less_equal(b, keys, plus(b, here, (double)after)));
}

// ---- Attention ----

// The heads of x that share a head of y get an axis of their own, along which that is broadcast.
static struct value *multiply_by_heads(struct builder *b, struct value *x, struct value *y)
{
    const struct dim *sharing = divided(b, x->shape.dims[1], y->shape.dims[1]);
    if (dim_is(sharing, 1))
        return ir_matmul(b, x, y);
    struct shape result = x->shape;
    result.dims[3] = y->shape.dims[3];
    x = split_axis(b, x, 1, y->shape.dims[1], sharing);
    return ir_reshape(b, ir_matmul(b, x, ir_unsqueeze(b, y, 1U << 2)), &result);
}

// A row of -infinity has the peak -FLT_MAX and the sum 1 here. Any other row's sum is at least 1 already.
static struct value *softmax_or_zeros(struct builder *b, struct value *scores, struct value *sink)
{
    const unsigned keys = 1U << 3;
    struct value *least =
        sink ? sink : number_like(b, scores, scores->type == INGOT_FLOAT64 ? -DBL_MAX : -FLT_MAX);
    struct value *peak = ir_max(b, ir_reduce(b, REDUCE_MAX, scores, keys), least);
    struct value *terms = ir_unary(b, OP_EXP, ir_sub(b, scores, peak));
    struct value *sum = ir_reduce(b, REDUCE_SUM, terms, keys);
    sum = sink ? ir_add(b, sum, ir_unary(b, OP_EXP, ir_sub(b, sink, peak)))
               : ir_max(b, sum, number_like(b, sum, 1));
    return ir_mul(b, terms, reciprocal(b, sum));
}

static void require_matching(struct builder *b, const struct attention *attention)
{
    const struct dim *const *query = attention->query->shape.dims;
    const struct dim *const *key = attention->key->shape.dims;
    const struct dim *const *value = attention->value->shape.dims;
    ir_require_equal(b, key[0], query[0], "the keys have a batch of {}, but the queries one of {}");
    ir_require_equal(b, value[0], query[0], "the values have a batch of {}, but the queries one of {}");
    ir_require_equal(b, value[1], key[1], "the values have {} heads, but the keys {}");
    ir_require_equal(b, value[2], key[2], "there are {} values for {} keys");
    ir_require_equal(b, key[3], query[3], "the keys have a head size of {}, but the queries one of {}");
}

static struct value *raw_scores(struct builder *b, const struct attention *attention)
{
    require_matching(b, attention);
    ingot_type type = attention->query->type;
    const struct dim *head_size = attention->query->shape.dims[3];
    struct value *scale =
        attention->scale ?: reciprocal(b, ir_unary(b, OP_SQRT, size_as(b, head_size, type)));
    return ir_mul(b, multiply_by_heads(b, attention->query, swap_axes(b, attention->key, 2, 3)), scale);
}

struct attended attend(struct builder *b, const struct attention *attention)
{
    struct attended attended = {0};
    ingot_type type = attention->query->type;
    struct value *x = raw_scores(b, attention);
    attended.scores[SCORES_RAW] = x;
    if (attention->softcap > 0)
        x = times(b, ir_unary(b, OP_TANH, times(b, x, 1 / attention->softcap)), attention->softcap);
    attended.scores[SCORES_CAPPED] = x;
    if (attention->bias)
        x = ir_add(b, x, within_shape(b, attention->bias, &x->shape));
    if (attention->allowed)
        x = ir_select(b, within_shape(b, attention->allowed, &x->shape), x, number_like(b, x, -INFINITY));
    attended.scores[SCORES_MASKED] = x;
    x = attention->in_float64 ? ir_cast(b, x, INGOT_FLOAT64) : x;
    attended.scores[SCORES_NORMALIZED] = ir_cast(b, softmax_or_zeros(b, x, attention->sink), type);
    attended.result = multiply_by_heads(b, attended.scores[SCORES_NORMALIZED], attention->value);
    return attended;
}

// ---- The standard operator ----

static struct value *heads_input(struct lowering *op, int index, const char *heads)
{
    struct builder *b = op->builder;
    int rank = input_of_rank(op, 0, 3, 4)->shape.rank;
    struct value *x = widened(b, input_of_rank(op, index, rank, rank));
    return rank == 3 ? split_heads(b, x, ir_dim(b, attr_count(op, heads, 0))) : x;
}

// A mask that is shorter than the keys hides the rest.
static void apply_mask(struct builder *b, struct attention *attention, struct value *mask)
{
    bool is_bool = mask->type == INGOT_BOOL;
    mask = is_bool ? mask : ir_cast(b, mask, attention->query->type);
    int last = mask->shape.rank - 1;
    const struct dim *keys = attention->key->shape.dims[2];
    if (last >= 0) {
        ir_require(b, dim_less_equal(mask->shape.dims[last], keys),
                   "the mask covers {} keys, but there are {}", mask->shape.dims[last], keys);
        mask = ir_pad(b, mask, last, ir_dim(b, 0), dim_sub(keys, mask->shape.dims[last]),
                      number_like(b, mask, is_bool ? 0 : -INFINITY));
    }
    if (!is_bool) {
        add_bias(b, attention, mask);
        mask = ir_unary(b, OP_NOT, ir_equal(b, mask, number_like(b, mask, -INFINITY)));
    }
    allow_only(b, attention, mask);
}

static void lower_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    struct cache past = cache_inputs(op, 4);
    struct attention attention = {.softcap = attr_float(op, "softcap", 0),
                                  .in_float64 = attr_int(op, "softmax_precision", 0) == INGOT_FLOAT64};
    attention.query = heads_input(op, 0, "q_num_heads");
    attention.key = heads_input(op, 1, "kv_num_heads");
    attention.value = heads_input(op, 2, "kv_num_heads");
    struct value *offset = ir_dim_scalar(b, prepend_cache(b, &attention, past));
    set_output(op, 1, narrowed(b, attention.key, input(op, 0)->type));
    set_output(op, 2, narrowed(b, attention.value, input(op, 2)->type));
    attention.value = ir_cast(b, attention.value, attention.query->type);
    if (attr_any(op, "scale"))
        attention.scale = number_like(b, attention.query, attr_float(op, "scale", 1));
    if (optional_input(op, 3))
        apply_mask(b, &attention, input(op, 3));

    if (optional_input(op, 6)) {
        if (past.keys)
            invalid("the lengths of an external cache cannot be given with past keys");
        struct value *lengths = along_axis(b, input(op, 6), 0, 4);
        allow_only(b, &attention, ir_less(b, key_positions(b, &attention), lengths));
        offset = ir_sub(b, lengths, ir_dim_scalar(b, attention.query->shape.dims[2]));
    }
    int64_t before = attr_between(op, "left_window_size", -1, -1, INT64_MAX);
    int64_t after = attr_between(op, "right_window_size", -1, -1, INT64_MAX);
    allow_window(b, &attention, offset, before, attr_int(op, "is_causal", 0) ? 0 : after);

    int64_t stage = attr_between(op, "qk_matmul_output_mode", SCORES_RAW, 0, SCORE_STAGES - 1);
    struct attended y = attend(b, &attention);
    set_result(op, input(op, 0)->shape.rank == 3 ? merge_heads(b, y.result) : y.result);
    set_output(op, 3, ir_cast(b, y.scores[stage], input(op, 0)->type));
}

// ---- FlexAttention ----

// x, through the attribute's graph if there is one.
static struct value *modified(struct lowering *op, const char *name, struct value *x)
{
    if (!attr_any(op, name))
        return x;
    const struct onnx_graph *graph = attr_graph(op, name);
    if (graph->inputs.count != 1 || graph->outputs.count != 1)
        invalid("the graph in attribute '%s' must have one input and one output", name);
    struct value *y = nested_lower(op, graph, op->builder, &x, (bool[]){true})[0];
    if (y->type != x->type)
        invalid("the graph in attribute '%s' gives %s for %s", name, type_name(y->type), type_name(x->type));
    return ir_broadcast(op->builder, y, &x->shape);
}

static void lower_flex_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    struct attention attention = {.query = widened(b, input_of_rank(op, 0, 4, 4)),
                                  .key = widened(b, input_of_rank(op, 1, 4, 4)),
                                  .value = widened(b, input_of_rank(op, 2, 4, 4))};
    ingot_type type = attention.query->type, precision = attr_type(op, "softmax_precision", type);
    if (!type_is_float(type) || !type_is_float(precision))
        invalid("expected floats for its inputs and its softmax");
    if (attr_any(op, "scale"))
        attention.scale = ir_number(b, type, attr_float(op, "scale", 1));
    struct value *x = modified(op, "score_mod", ir_cast(b, raw_scores(b, &attention), precision));
    x = modified(op, "prob_mod", ir_cast(b, softmax_or_zeros(b, widened(b, x), NULL), precision));
    set_result(op, multiply_by_heads(b, ir_cast(b, x, type), attention.value));
}

static const struct operator_row operators[] = {
    {PREVIEW, "FlexAttention", 1, 1, lower_flex_attention, 0},
    {STANDARD, "Attention", 23, NEWEST, lower_attention, 0},
};
FAMILY(attention, operators);
