// ONNX Runtime's Attention, QAttention and MultiHeadAttention.
#include "compiler/onnx/attention.h"
#include "compiler/onnx/quantization.h"

#include <float.h>

// ---- Steps that GroupQueryAttention takes too ----

void refuse_input(struct lowering *op, int index, const char *name)
{
    if (optional_input(op, index))
        unsupported(op, "input '%s' is not implemented", name);
}

void refuse_attribute(struct lowering *op, const char *name)
{
    if (attr_int(op, name, 0))
        unsupported(op, "attribute '%s' is not implemented", name);
}

void set_like_input(struct lowering *op, int index, struct value *x)
{
    ingot_type type = input(op, 0)->type;
    set_output(op, index, narrowed(op->builder, x, type_is_integer(type) ? input(op, 2)->type : type));
}

struct attended set_attended(struct lowering *op, struct attention *attention)
{
    struct builder *b = op->builder;
    double scale = attr_float(op, "scale", 0);
    attention->scale = scale != 0 ? number_like(b, attention->query, scale) : NULL;
    struct attended attended = attend(b, attention);
    set_like_input(op, 0, merge_heads(b, attended.result));
    return attended;
}

// ---- Attention and MultiHeadAttention ----

// The mask holds where each sequence's keys end. It may go on with where they start, or with 2 * batch + 2
// running totals, which say nothing new.
static struct value *keys_within_bounds(struct lowering *op, const struct attention *attention,
                                        struct value *mask)
{
    struct builder *b = op->builder;
    const struct dim *batch = attention->query->shape.dims[0];
    const struct dim *count = mask->shape.dims[0];
    const struct dim *has_starts = dim_equal(count, dim_times(batch, 2));
    const struct dim *has_totals = dim_equal(count, dim_plus(dim_times(batch, 3), 2));
    ir_require(b, dim_max(dim_equal(count, batch), dim_max(has_starts, has_totals)),
               "expected one or two mask indices for each of {} sequences, but found {}", batch, count);
    mask = ir_cast(b, mask, INGOT_INT64);
    struct value *keys = key_positions(b, attention);
    struct value *ends = as_natural(b, first_along(b, mask, 0, batch));
    struct value *seen = ir_less(b, keys, along_axis(b, ends, 0, 4));
    if (dim_resolve(count) == dim_resolve(batch) || dim_is(has_starts, 0))
        return seen;
    struct value *starts = along_axis(b, slice_from(b, mask, 0, dim_sub(count, batch), batch), 0, 4);
    return ir_and(b, seen,
                  ir_or(b, ir_less_equal(b, starts, keys), size_as(b, dim_not(has_starts), INGOT_BOOL)));
}

// The queries stand right after the past, but the last of them sees every key, however many there are.
static struct value *causal_offsets(struct builder *b, const struct attention *attention,
                                    const struct dim *past)
{
    const struct dim *queries = attention->query->shape.dims[2];
    const struct dim *keys = attention->key->shape.dims[2];
    if (dim_resolve(keys) == dim_resolve(dim_add(past, queries)))
        return ir_dim_scalar(b, past);
    struct value *is_last = ir_equal(b, positions(b, queries, 0, 2), ir_dim_scalar(b, dim_plus(queries, -1)));
    return ir_select(b, is_last, ir_dim_scalar(b, keys), ir_dim_scalar(b, past));
}

// Padding is not hidden outright, but has a large negative number added to its scores.
static void apply_masks(struct lowering *op, struct attention *attention, int mask_index, struct value *bias,
                        const struct dim *past)
{
    struct builder *b = op->builder;
    struct value *mask = optional_input(op, mask_index);
    if (mask) {
        int rank = input_of_rank(op, mask_index, 1, 4)->shape.rank;
        if (rank == 4)
            unsupported(op, "a mask of 4 axes is not implemented");
        struct value *seen =
            rank == 1 ? keys_within_bounds(op, attention, mask)
                      : ir_unsqueeze(b, ir_less(b, number_like(b, mask, 0), mask), rank == 2 ? 6 : 2);
        struct value *penalty = number_like(b, attention->query, attr_float(op, "mask_filter_value", -10000));
        add_bias(b, attention, ir_select(b, seen, number_like(b, penalty, 0), penalty));
    }
    add_bias(b, attention, bias);
    if (attr_is_one(op, "unidirectional"))
        allow_window(b, attention, causal_offsets(b, attention, past), -1, 0);
}

// x holds the queries, keys and values side by side. The cache, which may be NULL, holds keys and then
// values.
static void attend_to_self(struct lowering *op, struct value *x, int mask_index, struct value *cache,
                           struct value *bias)
{
    struct builder *b = op->builder;
    refuse_attribute(op, "do_rotary");
    refuse_attribute(op, "past_present_share_buffer");
    const struct dim *heads = ir_dim(b, attr_count(op, "num_heads", 0));
    int64_t listed[3];
    attr_list(op, "qkv_hidden_sizes", 3, 0, listed);
    const struct dim *sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] = listed[0] ? ir_dim(b, listed[i]) : divided(b, x->shape.dims[2], ir_dim(b, 3));
    struct value **parts = split_into(b, x, 2, (struct dims){3, sizes},
                                      "the hidden sizes add up to {}, but the weights have {} columns");
    for (int i = 0; i < 3; i++)
        parts[i] = split_heads(b, parts[i], heads);
    struct attention attention = {.query = parts[0], .key = parts[1], .value = parts[2]};
    struct cache past = {0};
    if (cache) {
        ir_require_equal(b, cache->shape.dims[0], ir_dim(b, 2), "the past has {} parts, not {}");
        cache = widened(b, cache);
        past = (struct cache){entry_along(b, cache, 0, 0), entry_along(b, cache, 0, 1)};
    }
    apply_masks(op, &attention, mask_index, bias, prepend_cache(b, &attention, past));
    set_attended(op, &attention);
    if (wants_output(op, 1)) {
        struct value *present[] = {ir_unsqueeze(b, attention.key, 1), ir_unsqueeze(b, attention.value, 1)};
        set_like_input(op, 1, ir_concat(b, present, 2, 0));
    }
}

static void lower_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input_of_rank(op, 0, 3, 3));
    x = ir_matmul(b, x, widened(b, input_of_rank(op, 1, 2, 2)));
    optional_of_rank(op, 2, 1);
    attend_to_self(op, plus_input(op, x, 2), 3, optional_of_rank(op, 4, 5), optional_of_rank(op, 5, 4));
}

// Only the projection is of bytes.
static void lower_quantized_attention(struct lowering *op)
{
    if (optional_input(op, 7))
        input_of_rank(op, 7, 0, 1);
    struct quantized x = quantized_input(op, input_of_rank(op, 0, 3, 3), 3, 6, ROWS);
    struct quantized weights = quantized_input(op, input_of_rank(op, 1, 2, 2), 4, 7, COLUMNS);
    struct value *projected = real_product(op->builder, x, weights, input_of_rank(op, 2, 1, 1));
    attend_to_self(op, projected, 5, optional_of_rank(op, 8, 5), NULL);
}

// Part 0, 1 or 2 is the queries, keys or values. An input of five axes packs the parts from its own on.
static struct value *multi_head_part(struct lowering *op, int part, const struct dim *heads)
{
    struct builder *b = op->builder;
    for (int i = 0; i <= part && i < 2; i++) {
        struct value *packed = input_of_rank(op, i, 3, 5);
        if (packed->shape.rank < 5)
            continue;
        ir_require_equal(b, packed->shape.dims[3], ir_dim(b, 3 - i), "a packed input has {} parts, not {}");
        return swap_axes(b, entry_along(b, widened(b, packed), 3, part - i), 1, 2);
    }
    struct value *x = widened(b, input_of_rank(op, part, 3, part ? 4 : 3));
    return x->shape.rank == 3 ? split_heads(b, x, heads) : x;
}

// What is filled of a cache, and then the rest of it.
static struct value *with_spare_part(struct builder *b, struct value *filled, struct value *cache)
{
    const struct dim *used = filled->shape.dims[2];
    const struct dim *room = cache->shape.dims[2];
    ir_require(b, dim_less_equal(used, room), "{} keys do not fit in a cache of {}", used, room);
    struct value *spare = slice_from(b, cache, 2, used, dim_sub(room, used));
    return ir_reshape(b, ir_concat(b, (struct value *[]){filled, spare}, 2, 2), &cache->shape);
}

static void lower_multi_head_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    refuse_input(op, 9, "cache_indirection");
    struct cache cache = cache_inputs(op, 6), past = cache;
    const struct dim *heads = ir_dim(b, attr_count(op, "num_heads", 0));
    struct value *bias = widened(b, optional_of_rank(op, 3, 1));
    // Keys and values that come split into heads are a cache, which has had its bias.
    bool cached = optional_input(op, 1) && input(op, 1)->shape.rank == 4;
    struct value *parts[3];
    const struct dim *sizes[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = multi_head_part(op, i, heads);
        ir_require_equal(b, parts[i]->shape.dims[1], heads, "an input has {} heads, not {}");
        sizes[i] = dim_mul(heads, parts[i]->shape.dims[3]);
    }
    if (bias) {
        struct value **biases =
            split_into(b, bias, 0, (struct dims){3, sizes}, "expected {} elements in the bias, but found {}");
        for (int i = 0; i < (cached ? 1 : 3); i++)
            parts[i] = ir_add(b, parts[i], split_heads(b, ir_unsqueeze(b, biases[i], 3), heads));
    }
    // With the input 'past_sequence_length', only that much of a cache is filled, and it keeps its size.
    bool has_room = cache.keys && optional_input(op, 8);
    if (has_room) {
        const struct dim *filled = as_size(b, dim_of(op, input(op, 8)));
        past = (struct cache){first_along(b, cache.keys, 2, filled), first_along(b, cache.values, 2, filled)};
    }
    struct attention attention = {.query = parts[0], .key = parts[1], .value = parts[2]};
    apply_masks(op, &attention, 4, optional_of_rank(op, 5, 4), prepend_cache(b, &attention, past));
    struct value *scores = set_attended(op, &attention).scores[SCORES_MASKED];
    set_like_input(op, 1, has_room ? with_spare_part(b, attention.key, cache.keys) : attention.key);
    set_like_input(op, 2, has_room ? with_spare_part(b, attention.value, cache.values) : attention.value);
    set_like_input(op, 3, ir_max(b, scores, number_like(b, scores, -FLT_MAX)));
}

static const struct operator_row operators[] = {
    {MICROSOFT, "Attention", 1, 1, lower_attention, 0},
    {MICROSOFT, "MultiHeadAttention", 1, 1, lower_multi_head_attention, 0},
    {MICROSOFT, "QAttention", 1, 1, lower_quantized_attention, 0},
};
FAMILY(attention_microsoft, operators);
