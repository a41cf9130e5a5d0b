// ONNX Runtime's attention operators.
#include "onnx/attention.h"
#include "onnx/rearrange.h"

static void refuse_input(struct lowering *op, int index, const char *name)
{
    if (optional_input(op, index))
        unsupported(op, "input '%s' is not implemented", name);
}

static void refuse_attribute(struct lowering *op, const char *name)
{
    if (attr_int(op, name, 0))
        unsupported(op, "attribute '%s' is not implemented", name);
}

static struct value *optional_of_rank(struct lowering *op, int index, int rank)
{
    return optional_input(op, index) ? widened(op->builder, input_of_rank(op, index, rank, rank)) : NULL;
}

// Takes the next `count` elements along an axis.
static struct value *take(struct builder *b, struct value *x, int axis, const struct dim **start,
                          const struct dim *count)
{
    struct value *part = slice_from(b, x, axis, *start, count);
    *start = dim_add(*start, count);
    return part;
}

// A scale of 0 stands for the usual one.
static void set_attended(struct lowering *op, struct attention *attention)
{
    struct builder *b = op->builder;
    double scale = attr_float(op, "scale", 0);
    attention->scale = scale != 0 ? number_like(b, attention->query, scale) : NULL;
    set_output(op, 0, ir_cast(b, merge_heads(b, attend(b, attention).result), input(op, 0)->type));
}

static void set_present(struct lowering *op, int index, struct value *x)
{
    set_output(op, index, ir_cast(op->builder, x, input(op, 0)->type));
}

// ---- Attention and MultiHeadAttention ----

// The mask holds where each sequence's keys end, and may go on with where they start.
static struct value *keys_within_bounds(struct lowering *op, const struct attention *attention,
                                        struct value *mask)
{
    struct builder *b = op->builder;
    const struct dim *batch = attention->query->shape.dims[0];
    const struct dim *both = dim_times(batch, 2);
    const struct dim *count = mask->shape.dims[0];
    if (dim_is(dim_equal(count, dim_plus(dim_times(batch, 3), 2)), 1))
        unsupported(op, "a mask of 3 * batch + 2 indices is not implemented");
    ir_require(b, dim_max(dim_equal(count, batch), dim_equal(count, both)),
               "expected one or two mask indices for each of {} sequences, but found {}", batch, count);
    mask = ir_cast(b, mask, INGOT_INT64);
    if (dim_resolve(count) == dim_resolve(batch))
        return ir_less(b, key_positions(b, attention), along_axis(b, mask, 0, 4));
    mask = ir_pad(b, mask, 0, ir_dim(b, 0), dim_sub(both, count), number_like(b, mask, 0));
    struct value *ends = along_axis(b, slice_from(b, mask, 0, ir_dim(b, 0), batch), 0, 4);
    struct value *starts = along_axis(b, slice_from(b, mask, 0, batch, batch), 0, 4);
    struct value *keys = key_positions(b, attention);
    struct value *started = ir_less_equal(b, starts, keys);
    return ir_and(b, started, ir_less(b, keys, ends));
}

// Padding is not hidden outright, but has a large negative number added to its scores.
static void apply_masks(struct lowering *op, struct attention *attention, int mask_index,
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
    add_bias(b, attention, optional_of_rank(op, 5, 4));
    if (attr_int(op, "unidirectional", 0))
        allow_window(b, attention, ir_dim_scalar(b, past ? past->shape.dims[2] : ir_dim(b, 0)), -1, 0);
}

// The input is projected here, and the cache holds the keys, then the values.
static void lower_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    refuse_attribute(op, "do_rotary");
    refuse_attribute(op, "past_present_share_buffer");
    const struct dim *heads = ir_dim(b, attr_count(op, "num_heads", 0));
    struct value *x = widened(b, input_of_rank(op, 0, 3, 3));
    x = ir_matmul(b, x, widened(b, input_of_rank(op, 1, 2, 2)));
    if (optional_input(op, 2))
        x = ir_add(b, x, within_shape(b, optional_of_rank(op, 2, 1), &x->shape));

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
        parts[i] = split_heads(b, take(b, x, 2, &start, size), heads);
    }
    struct value *cache = optional_of_rank(op, 4, 5);
    struct value *past = NULL;
    if (cache) {
        ir_require_equal(b, cache->shape.dims[0], ir_dim(b, 2), "the past has {} parts, not {}");
        past = entry_along(b, cache, 0, 0);
        parts[1] = after_past(b, past, parts[1]);
        parts[2] = after_past(b, entry_along(b, cache, 0, 1), parts[2]);
    }
    struct attention attention = {.query = parts[0], .key = parts[1], .value = parts[2]};
    apply_masks(op, &attention, 3, past);
    set_attended(op, &attention);
    if (wants_output(op, 1)) {
        struct value *keys = ir_unsqueeze(b, parts[1], 1);
        set_present(op, 1, ir_concat(b, (struct value *[]){keys, ir_unsqueeze(b, parts[2], 1)}, 2, 0));
    }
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

static void lower_multi_head_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    refuse_input(op, 8, "past_sequence_length");
    refuse_input(op, 9, "cache_indirection");
    if (wants_output(op, 3))
        unsupported(op, "output 'qk' is not implemented");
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
                          split_heads(b, ir_unsqueeze(b, take(b, bias, 0, &start, sizes[i]), 3), heads));

    struct value *past = optional_of_rank(op, 6, 4);
    struct attention attention = {.query = parts[0], .key = after_past(b, past, parts[1])};
    attention.value = after_past(b, optional_of_rank(op, 7, 4), parts[2]);
    apply_masks(op, &attention, 4, past);
    set_attended(op, &attention);
    set_present(op, 1, attention.key);
    set_present(op, 2, attention.value);
}

// ---- GroupQueryAttention, whose cache has room to spare, and a length of its own for each sequence ----

// x, but the run fails unless it lies from 0 to `most`.
static struct value *checked(struct builder *b, struct value *x, const struct dim *most)
{
    const struct dim *count = dim_plus(most, 1);
    struct value *negative = ir_less(b, x, number_like(b, x, 0));
    return ir_gather(b, ir_iota(b, count), ir_select(b, negative, ir_sub(b, x, ir_dim_scalar(b, count)), x),
                     0);
}

// The first `kept` places of the past, then x, then zeros.
static struct value *written_into(struct builder *b, struct value *past, struct value *x, struct value *kept,
                                  const struct dim *room)
{
    const struct dim *added = x->shape.dims[2];
    struct shape shape = x->shape;
    shape.dims[2] = room;
    struct value *zero = number_like(b, x, 0);
    struct value *places = ir_sub(b, positions(b, room, 2, 4), kept);
    struct value *is_past = ir_less(b, places, number_like(b, places, 0));
    struct value *is_spare = ir_less_equal(b, ir_dim_scalar(b, added), places);
    places = ir_select(b, ir_or(b, is_past, is_spare), number_like(b, places, 0), places);
    x = ir_select(b, is_spare, zero, ir_index(b, x, (int[]){0, 1, FROM_INDEX, 3}, &places, &shape));
    if (!past)
        return x;
    for (int i = 0; i < 4; i++)
        if (i != 2)
            ir_require_equal(b, past->shape.dims[i], shape.dims[i],
                             "the past has a size of {} in place of {}");
    return ir_select(b, is_past, ir_pad(b, past, 2, ir_dim(b, 0), dim_sub(room, past->shape.dims[2]), zero),
                     x);
}

static struct attention grouped_inputs(struct lowering *op)
{
    struct builder *b = op->builder;
    int64_t query_heads = attr_count(op, "num_heads", 0);
    int64_t key_heads = attr_count(op, "kv_num_heads", 0);
    struct value *x = widened(b, input_of_rank(op, 0, 3, 3));
    bool packed = !optional_input(op, 1);
    if (packed)
        x = split_heads(b, x, ir_dim(b, query_heads + 2 * key_heads));
    struct value *parts[3];
    const struct dim *start = ir_dim(b, 0);
    for (int i = 0; i < 3; i++) {
        const struct dim *heads = ir_dim(b, i ? key_heads : query_heads);
        parts[i] = packed ? take(b, x, 1, &start, heads)
                          : split_heads(b, widened(b, input_of_rank(op, i, 3, 3)), heads);
        ir_require_equal(b, parts[i]->shape.dims[2], parts[0]->shape.dims[2],
                         "there are {} new keys or values for {} queries");
    }
    return (struct attention){
        .query = parts[0], .key = parts[1], .value = parts[2], .softcap = attr_float(op, "softcap", 0)};
}

// The first prompt counts on from the first position that is given, and ignores the others.
static void rotate_inputs(struct lowering *op, struct attention *attention, struct value *kept,
                          struct value *is_first)
{
    struct builder *b = op->builder;
    struct value *steps = ir_iota(b, attention->query->shape.dims[2]);
    struct value *places = ir_add(b, ir_squeeze(b, kept, 6), steps);
    if (optional_input(op, 9)) {
        struct value *given = ir_broadcast(b, input_of_rank(op, 9, 2, 2), &places->shape);
        struct value *start = ir_gather(b, merge_axes(b, given, 0), number_like(b, steps, 0), 0);
        places = ir_select(b, is_first, ir_add(b, start, steps), given);
    }
    struct value *cosines = ir_gather(b, input_of_rank(op, 7, 2, 2), places, 0);
    struct value *sines = ir_gather(b, input_of_rank(op, 8, 2, 2), places, 0);
    bool interleaved = attr_int(op, "rotary_interleaved", 0);
    attention->query = rotate_pairs(b, attention->query, cosines, sines, interleaved);
    attention->key = rotate_pairs(b, attention->key, cosines, sines, interleaved);
}

static void refuse_group_query_extras(struct lowering *op)
{
    static const char *const inputs[] = {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight",
                                         "query_seqlens"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        refuse_input(op, 12 + i, inputs[i]);
    refuse_attribute(op, "sliding_window_cache");
    if (wants_output(op, 3))
        unsupported(op, "output 'output_qk' is not implemented");
    if (optional_input(op, 3) && input(op, 3)->type != input(op, 0)->type)
        unsupported(op, "a cache of %s is not implemented", type_name(input(op, 3)->type));
}

static void apply_group_query_masks(struct lowering *op, struct attention *attention, struct value *kept,
                                    struct value *last)
{
    struct builder *b = op->builder;
    int64_t window = attr_int(op, "local_window_size", -1);
    if (window == 0)
        unsupported(op, "a local window of 0 is not implemented");
    allow_only(b, attention, ir_less_equal(b, key_positions(b, attention), last));
    allow_window(b, attention, kept, window > 0 ? window - 1 : -1, attr_int(op, "causal", 1) ? 0 : -1);
    struct value *bias = optional_of_rank(op, 10, 4);
    if (bias) {
        const struct dim *spare = dim_sub(attention->key->shape.dims[2], bias->shape.dims[3]);
        add_bias(b, attention, ir_pad(b, bias, 3, ir_dim(b, 0), spare, number_like(b, bias, 0)));
    }
    if (optional_input(op, 11)) {
        attention->sink = along_axis(b, widened(b, input(op, 11)), 1, 4);
        ir_require_equal(b, attention->sink->shape.dims[1], attention->query->shape.dims[1],
                         "there are {} sinks for {} heads");
    } else if (attr_int(op, "smooth_softmax", 0) == 1) {
        attention->sink = number_like(b, attention->query, 0);
    }
}

// A step as long as the total is the first prompt, which has no past, and may end in padding.
static void lower_group_query_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    refuse_group_query_extras(op);
    if (!optional_input(op, 3) != !optional_input(op, 4))
        invalid("past keys and past values must be given together");
    struct attention attention = grouped_inputs(op);
    const struct dim *added = attention.query->shape.dims[2];
    const struct dim *total = as_size(b, dim_of(op, input(op, 6)));
    ir_require(b, dim_less_equal(added, total), "a step of {} is longer than the total of {}", added, total);
    struct value *past = optional_of_rank(op, 3, 4);
    const struct dim *held = past ? past->shape.dims[2] : ir_dim(b, 0);

    const struct dim *one = ir_dim(b, 1);
    struct shape per_sequence = {4, {attention.query->shape.dims[0], one, one, one}};
    struct value *last = ir_reshape(b, ir_cast(b, input(op, 5), INGOT_INT64), &per_sequence);
    last = checked(b, last, dim_plus(total, -1));
    struct value *is_first = ir_cast(b, ir_dim_scalar(b, dim_equal(added, total)), INGOT_BOOL);
    struct value *kept = ir_sub(b, last, ir_dim_scalar(b, dim_plus(added, -1)));
    kept = checked(b, ir_select(b, is_first, number_like(b, kept, 0), kept), held);

    if (attr_int(op, "do_rotary", 0))
        rotate_inputs(op, &attention, kept, is_first);
    const struct dim *room = dim_max(total, held);
    attention.key = written_into(b, past, attention.key, kept, room);
    attention.value = written_into(b, optional_of_rank(op, 4, 4), attention.value, kept, room);
    apply_group_query_masks(op, &attention, kept, last);
    set_attended(op, &attention);
    set_present(op, 1, attention.key);
    set_present(op, 2, attention.value);
}

static const struct operator_row operators[] = {
    {MICROSOFT, "Attention", 1, 1, lower_attention, 0},
    {MICROSOFT, "GroupQueryAttention", 1, 1, lower_group_query_attention, 0},
    {MICROSOFT, "MultiHeadAttention", 1, 1, lower_multi_head_attention, 0},
};
FAMILY(attention_microsoft, operators);
