// ONNX Runtime's Attention, QAttention and MultiHeadAttention.
#include "compiler/onnx/attention.h"
#include "compiler/onnx/quantization.h"
#include "compiler/onnx/rearrange.h"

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

struct value *optional_of_rank(struct lowering *op, int index, int rank)
{
    return optional_input(op, index) ? widened(op->builder, input_of_rank(op, index, rank, rank)) : NULL;
}

struct value *take_next(struct builder *b, struct value *x, int axis, const struct dim **start,
                        const struct dim *count)
{
    struct value *part = slice_from(b, x, axis, *start, count);
    *start = dim_add(*start, count);
    return part;
}

void set_like_input(struct lowering *op, int index, struct value *x)
{
    ingot_type type = input(op, 0)->type;
    set_output(op, index, ir_cast(op->builder, x, type_is_integer(type) ? input(op, 2)->type : type));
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

struct value *truth_of(struct builder *b, const struct dim *condition)
{
    return ir_cast(b, ir_dim_scalar(b, condition), INGOT_BOOL);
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
    struct value *ends = as_natural(b, slice_from(b, mask, 0, ir_dim(b, 0), batch));
    struct value *seen = ir_less(b, keys, along_axis(b, ends, 0, 4));
    if (dim_resolve(count) == dim_resolve(batch) || dim_is(has_starts, 0))
        return seen;
    struct value *starts = along_axis(b, slice_from(b, mask, 0, dim_sub(count, batch), batch), 0, 4);
    return ir_and(b, seen, ir_or(b, ir_less_equal(b, starts, keys), truth_of(b, dim_not(has_starts))));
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
                        const struct value *past)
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
        allow_window(b, attention, causal_offsets(b, attention, past ? past->shape.dims[2] : ir_dim(b, 0)),
                     -1, 0);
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
    struct value *parts[3];
    const struct dim *start = ir_dim(b, 0);
    if (listed[0])
        ir_require_equal(b, ir_dim(b, listed[0] + listed[1] + listed[2]), x->shape.dims[2],
                         "the hidden sizes add up to {}, but the weights have {} columns");
    for (int i = 0; i < 3; i++) {
        const struct dim *size =
            listed[0] ? ir_dim(b, listed[i]) : divided(b, x->shape.dims[2], ir_dim(b, 3));
        parts[i] = split_heads(b, take_next(b, x, 2, &start, size), heads);
    }
    struct value *past = NULL;
    if (cache) {
        ir_require_equal(b, cache->shape.dims[0], ir_dim(b, 2), "the past has {} parts, not {}");
        past = entry_along(b, cache, 0, 0);
        parts[1] = after_past(b, past, parts[1]);
        parts[2] = after_past(b, entry_along(b, cache, 0, 1), parts[2]);
    }
    struct attention attention = {.query = parts[0], .key = parts[1], .value = parts[2]};
    apply_masks(op, &attention, mask_index, bias, past);
    set_attended(op, &attention);
    if (wants_output(op, 1)) {
        struct value *keys = ir_unsqueeze(b, parts[1], 1);
        set_like_input(op, 1, ir_concat(b, (struct value *[]){keys, ir_unsqueeze(b, parts[2], 1)}, 2, 0));
    }
}

static void lower_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input_of_rank(op, 0, 3, 3));
    x = ir_matmul(b, x, widened(b, input_of_rank(op, 1, 2, 2)));
    if (optional_input(op, 2))
        x = ir_add(b, x, within_shape(b, optional_of_rank(op, 2, 1), &x->shape));
    attend_to_self(op, x, 3, optional_of_rank(op, 4, 5), optional_of_rank(op, 5, 4));
}

// Only the projection is of bytes.
static void lower_quantized_attention(struct lowering *op)
{
    if (optional_input(op, 7))
        input_of_rank(op, 7, 0, 1);
    struct quantized x = described(op, input_of_rank(op, 0, 3, 3), 3, 6, ROWS);
    struct quantized weights = described(op, input_of_rank(op, 1, 2, 2), 4, 7, COLUMNS);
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

// With the input 'past_sequence_length', only that much of a cache is filled, and it keeps its size.
static struct value *filled_part(struct lowering *op, int index)
{
    struct builder *b = op->builder;
    struct value *cache = optional_of_rank(op, index, 4);
    if (!cache || !optional_input(op, 8))
        return cache;
    return slice_from(b, cache, 2, ir_dim(b, 0), as_size(b, dim_of(op, input(op, 8))));
}

static struct value *with_spare_part(struct lowering *op, int index, struct value *filled)
{
    struct builder *b = op->builder;
    struct value *cache = optional_of_rank(op, index, 4);
    if (!cache || !optional_input(op, 8))
        return filled;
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
    if (!optional_input(op, 6) != !optional_input(op, 7))
        invalid("past keys and past values must be given together");
    const struct dim *heads = ir_dim(b, attr_count(op, "num_heads", 0));
    struct value *bias = optional_of_rank(op, 3, 1);
    // Keys and values that come split into heads are a cache, which has had its bias.
    bool cached = optional_input(op, 1) && input(op, 1)->shape.rank == 4;
    struct value *parts[3];
    const struct dim *sizes[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = multi_head_part(op, i, heads);
        ir_require_equal(b, parts[i]->shape.dims[1], heads, "an input has {} heads, not {}");
        sizes[i] = dim_mul(heads, parts[i]->shape.dims[3]);
    }
    const struct dim *start = ir_dim(b, 0);
    if (bias)
        ir_require_equal(b, bias->shape.dims[0], dim_add(sizes[0], dim_add(sizes[1], sizes[2])),
                         "the bias has {} elements, not {}");
    for (int i = 0; bias && i < (cached ? 1 : 3); i++)
        parts[i] = ir_add(b, parts[i],
                          split_heads(b, ir_unsqueeze(b, take_next(b, bias, 0, &start, sizes[i]), 3), heads));

    struct value *past = filled_part(op, 6);
    struct attention attention = {.query = parts[0], .key = after_past(b, past, parts[1])};
    attention.value = after_past(b, filled_part(op, 7), parts[2]);
    apply_masks(op, &attention, 4, optional_of_rank(op, 5, 4), past);
    struct value *scores = set_attended(op, &attention).scores[SCORES_MASKED];
    set_like_input(op, 1, with_spare_part(op, 6, attention.key));
    set_like_input(op, 2, with_spare_part(op, 7, attention.value));
    set_like_input(op, 3, ir_max(b, scores, number_like(b, scores, -FLT_MAX)));
}

static const struct operator_row operators[] = {
    {MICROSOFT, "Attention", 1, 1, lower_attention, 0},
    {MICROSOFT, "MultiHeadAttention", 1, 1, lower_multi_head_attention, 0},
    {MICROSOFT, "QAttention", 1, 1, lower_quantized_attention, 0},
};
FAMILY(attention_microsoft, operators);
