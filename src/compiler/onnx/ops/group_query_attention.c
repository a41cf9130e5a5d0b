// ONNX Runtime's GroupQueryAttention, whose cache has room to spare, and a length of its own for each
// sequence.
#include "compiler/onnx/attention.h"
#include "compiler/onnx/builtin.h"

// Where a step stands in each sequence. The values are [batch, 1, 1, 1].
struct decoding_step {
    struct value *first;    // the position of its first query
    struct value *last;     // of the last key
    struct value *kept;     // how many keys come from the past
    struct value *is_first; // one bool: it is the first prompt, which has no past and may end in padding
    const struct dim *total, *room; // the most keys in any sequence, and the size of the cache
};

// x, but the run fails unless it lies from 0 to `most`.
static struct value *at_most(struct builder *b, struct value *x, const struct dim *most)
{
    return rows_at(b, ir_iota(b, dim_plus(most, 1)), x);
}

static struct value *per_sequence(struct lowering *op, int index)
{
    struct builder *b = op->builder;
    const struct dim *one = ir_dim(b, 1);
    struct shape shape = {4, {input(op, 0)->shape.dims[0], one, one, one}};
    return ir_reshape(b, ir_cast(b, input(op, index), INGOT_INT64), &shape);
}

// A step as long as the total is the first prompt, unless 'query_seqlens' says how much of it is padding.
static struct decoding_step step_of(struct lowering *op, const struct attention *attention, struct cache past)
{
    struct builder *b = op->builder;
    const struct dim *queries = attention->query->shape.dims[2];
    const struct dim *added = attention->key->shape.dims[2];
    const struct dim *held = past.keys ? past.keys->shape.dims[2] : ir_dim(b, 0);
    if (past.keys)
        ir_require(b, dim_equal(past.values->shape.dims[2], held), "there are {} past values for {} keys",
                   past.values->shape.dims[2], held);
    struct decoding_step step = {.total = as_size(b, dim_of(op, input(op, 6)))};
    ir_require(b, dim_less_equal(queries, step.total), "a step of {} is longer than the total of {}", queries,
               step.total);
    step.room = dim_max(step.total, held);
    step.last = at_most(b, per_sequence(op, 5), dim_plus(step.total, -1));
    bool is_padded = optional_input(op, 16);
    step.is_first = size_as(b, is_padded ? ir_dim(b, 0) : dim_equal(queries, step.total), INGOT_BOOL);
    struct value *count = plus(b, step.last, 1);
    struct value *taken = is_padded ? at_most(b, per_sequence(op, 16), queries) : ir_dim_scalar(b, queries);
    step.first =
        as_natural(b, ir_select(b, step.is_first, number_like(b, count, 0), ir_sub(b, count, taken)));
    struct value *kept =
        dim_resolve(added) == dim_resolve(queries)
            ? step.first
            : ir_select(b, size_as(b, dim_equal(added, ir_dim(b, 0)), INGOT_BOOL), count, step.first);
    step.kept = at_most(b, kept, held);
    return step;
}

// What is kept of the past, then x, then zeros. As a map, it can be split among devices.
static struct value *selected_from(struct lowering *op, struct value *past, struct value *x,
                                   const struct decoding_step *step)
{
    struct builder *b = op->builder;
    const struct dim *added = x->shape.dims[2];
    struct shape shape = x->shape;
    shape.dims[2] = step->room;
    struct value *at = positions(b, step->room, 2, 4);
    struct value *from = ir_sub(b, at, step->kept);
    struct value *is_past = ir_less(b, from, number_like(b, from, 0));
    struct value *is_spare =
        optional_input(op, 16) ? ir_less(b, step->last, at) : ir_less_equal(b, ir_dim_scalar(b, added), from);
    from = ir_select(b, ir_or(b, is_past, is_spare), number_like(b, from, 0), from);
    if (dim_resolve(added) != dim_resolve(input(op, 0)->shape.dims[1]))
        x = pad_to(b, x, 2, dim_plus(added, 1)); // so that there is a place 0 to read
    x = ir_select(b, is_spare, number_like(b, x, 0),
                  ir_index(b, x, (int[]){0, 1, FROM_INDEX, 3}, &from, &shape));
    if (!past)
        return x;
    return ir_select(b, is_past, pad_to(b, past, 2, step->room), x);
}

static struct value *written_into(struct lowering *op, struct value *past, struct value *x,
                                  const struct decoding_step *step)
{
    static const int axis = 2;
    struct builder *b = op->builder;
    struct shape shape = x->shape;
    shape.dims[axis] = step->room;
    for (int i = 0; i < 4 && past; i++)
        if (i != axis)
            shape.dims[i] = ir_require_equal(b, past->shape.dims[i], shape.dims[i],
                                             "the past has a size of {} in place of {}");
    if (!past || placing_splits(&b->module->placing))
        return selected_from(op, past, x, step);
    struct value *taken = optional_input(op, 16) ? ir_sub(b, plus(b, step->last, 1), step->kept)
                                                 : ir_dim_scalar(b, x->shape.dims[axis]);
    struct builtin_request call = {&update_kernel,
                                   {past, x, ir_broadcast(b, step->kept, &step->last->shape),
                                    ir_broadcast(b, taken, &step->last->shape)},
                                   {x->type},
                                   {shape},
                                   {past->shape.dims[axis], step->room, step->total},
                                   PARAMETERS(axis)};
    return call_builtin(b, &call)[0];
}

// A layer that shares another's cache has no keys or values of its own.
static struct attention grouped_inputs(struct lowering *op)
{
    struct builder *b = op->builder;
    int64_t heads[3] = {attr_count(op, "num_heads", 0), attr_count(op, "kv_num_heads", 0)};
    heads[2] = heads[1];
    struct value *packed = optional_input(op, 1) ? NULL : widened(b, input_of_rank(op, 0, 3, 3));
    if (packed)
        packed = split_heads(b, packed, ir_dim(b, heads[0] + 2 * heads[1]));
    struct value *parts[3];
    for (int64_t i = 0, first = 0; i < 3; first += heads[i++])
        parts[i] = packed ? slice_from(b, packed, 1, ir_dim(b, first), ir_dim(b, heads[i]))
                          : split_heads(b, widened(b, input_of_rank(op, (int)i, 3, 3)), ir_dim(b, heads[i]));
    const struct dim *queries = parts[0]->shape.dims[2];
    const struct dim *added = ir_require_equal(b, parts[2]->shape.dims[2], parts[1]->shape.dims[2],
                                               "there are {} new values for {} keys");
    ir_require(b, dim_max(dim_equal(added, queries), dim_equal(added, ir_dim(b, 0))),
               "there are {} new keys for {} queries", added, queries);
    return (struct attention){
        .query = parts[0], .key = parts[1], .value = parts[2], .softcap = attr_float(op, "softcap", 0)};
}

// The first prompt counts on from the first position that is given, and ignores the others.
static void rotate_inputs(struct lowering *op, struct attention *attention, const struct decoding_step *step)
{
    struct builder *b = op->builder;
    struct value *steps = ir_iota(b, attention->query->shape.dims[2]);
    struct value *at = ir_add(b, ir_squeeze(b, step->first, 6), steps);
    if (optional_input(op, 9)) {
        struct value *given = ir_broadcast(b, input_of_rank(op, 9, 2, 2), &at->shape);
        struct value *start = ir_gather(b, merge_axes(b, given, 0), number_like(b, steps, 0), 0);
        at = ir_select(b, step->is_first, ir_add(b, start, steps), given);
    }
    if (optional_input(op, 16)) {
        struct value *is_padding = ir_less_equal(b, ir_squeeze(b, per_sequence(op, 16), 6), steps);
        at = ir_select(b, is_padding, number_like(b, at, 0), at);
    }
    struct value *cosines = rows_at(b, input_of_rank(op, 7, 2, 2), at);
    struct value *sines = rows_at(b, input_of_rank(op, 8, 2, 2), at);
    bool interleaved = attr_is_one(op, "rotary_interleaved");
    attention->query = rotate_pairs(b, attention->query, cosines, sines, interleaved);
    const struct dim *added = attention->key->shape.dims[2];
    cosines = first_along(b, cosines, 1, added);
    attention->key = rotate_pairs(b, attention->key, cosines, first_along(b, sines, 1, added), interleaved);
}

static void refuse_extras(struct lowering *op)
{
    static const char *const inputs[] = {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight"};
    static const char *const quantizations[] = {"k_quant_type", "v_quant_type"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        refuse_input(op, 12 + i, inputs[i]);
    for (int i = 0; i < COUNT_OF(quantizations); i++)
        if (attr_choice(op, quantizations[i], "NONE|PER_TENSOR|PER_CHANNEL"))
            unsupported(op, "attribute '%s' is not implemented", quantizations[i]);
    refuse_attribute(op, "kv_cache_bit_width");
    refuse_attribute(op, "sliding_window_cache");
    if (optional_input(op, 3) && input(op, 3)->type != input(op, 0)->type)
        unsupported(op, "a cache of %s is not implemented", type_name(input(op, 3)->type));
}

// How many of the last keys hold every query's sliding window. A GPU would have to stop to tell the host.
static const struct dim *count_read_keys(struct lowering *op, const struct decoding_step *step)
{
    struct builder *b = op->builder;
    int64_t window = attr_int(op, "local_window_size", -1);
    if (window <= 0 || window > MAX_ELEMENTS || wants_output(op, 3) || b->module->placing.placements.count)
        return step->total;
    struct value *total = ir_dim_scalar(b, step->total);
    struct value *earliest = ir_min(b, ir_reduce(b, REDUCE_MIN, step->first, 1), total);
    struct value *count = plus(b, ir_sub(b, total, earliest), (double)(window - 1));
    return dim_min(ir_bind(b, count, 0)[0], step->total);
}

// The attention's keys are those after the `skipped` ones.
static void apply_masks(struct lowering *op, struct attention *attention, const struct decoding_step *step,
                        const struct dim *skipped)
{
    struct builder *b = op->builder;
    int64_t window = attr_int(op, "local_window_size", -1);
    struct value *origin = ir_dim_scalar(b, skipped);
    allow_only(b, attention,
               window ? ir_less_equal(b, key_positions(b, attention), ir_sub(b, step->last, origin))
                      : size_as(b, ir_dim(b, 0), INGOT_BOOL));
    allow_window(b, attention, ir_sub(b, step->first, origin), window > 0 ? window - 1 : -1,
                 attr_int(op, "causal", 1) ? 0 : -1);
    struct value *bias = optional_of_rank(op, 10, 4);
    if (bias) {
        const struct dim *width = bias->shape.dims[3];
        ir_require(b, dim_less_equal(step->total, width), "there are {} keys, but the bias covers {}",
                   step->total, width);
        add_bias(b, attention, slice_from(b, widened(b, bias), 3, skipped, attention->key->shape.dims[2]));
    }
    if (optional_input(op, 11)) {
        attention->sink = along_axis(b, widened(b, input(op, 11)), 1, 4);
        ir_require_equal(b, attention->sink->shape.dims[1], attention->query->shape.dims[1],
                         "there are {} sinks for {} heads");
    } else if (attr_is_one(op, "smooth_softmax")) {
        attention->sink = number_like(b, attention->query, 0);
    }
}

// The scores before or after the softmax, with 0 for the keys that a query does not see.
static struct value *visible_scores(struct lowering *op, const struct attention *attention,
                                    const struct attended *attended)
{
    enum { BEFORE_SOFTMAX = 1, AFTER_SOFTMAX = 2 };
    struct builder *b = op->builder;
    int64_t stage = attr_int(op, "qk_output", 0);
    if (stage != BEFORE_SOFTMAX && stage != AFTER_SOFTMAX)
        invalid("output 'output_qk' needs 1 or 2 in attribute 'qk_output'");
    struct value *scores = attended->scores[stage == BEFORE_SOFTMAX ? SCORES_MASKED : SCORES_NORMALIZED];
    return zero_unless(b, attention->allowed, scores);
}

static void lower_group_query_attention(struct lowering *op)
{
    struct builder *b = op->builder;
    refuse_extras(op);
    struct cache past = cache_inputs(op, 3);
    struct attention attention = grouped_inputs(op);
    struct decoding_step step = step_of(op, &attention, past);
    if (attr_is_one(op, "do_rotary"))
        rotate_inputs(op, &attention, &step);
    struct cache present = {written_into(op, past.keys, attention.key, &step),
                            written_into(op, past.values, attention.value, &step)};
    const struct dim *read = count_read_keys(op, &step), *skipped = dim_sub(step.total, read);
    attention.key = slice_from(b, present.keys, 2, skipped, read);
    attention.value = slice_from(b, present.values, 2, skipped, read);
    apply_masks(op, &attention, &step, skipped);
    struct attended attended = set_attended(op, &attention);
    set_like_input(op, 1, present.keys);
    set_like_input(op, 2, present.values);
    if (wants_output(op, 3))
        set_like_input(op, 3, visible_scores(op, &attention, &attended));
}

static const struct operator_row operators[] = {
    {MICROSOFT, "GroupQueryAttention", 1, 1, lower_group_query_attention, 0},
};
FAMILY(group_query_attention, operators);
