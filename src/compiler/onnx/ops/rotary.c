// Rotary position embeddings.
#include "compiler/onnx/attention.h"

// Each element is multiplied by a cosine and its partner by a sine, so that the whole is one map.
struct value *rotate_pairs(struct builder *b, struct value *x, struct value *cosines, struct value *sines,
                           bool interleaved)
{
    const struct dim *two = ir_dim(b, 2);
    const struct dim *size = x->shape.dims[3];
    const struct dim *pairs = ir_require_equal(b, sines->shape.dims[2], cosines->shape.dims[2],
                                               "there are {} sines for {} cosines");
    const struct dim *turned = dim_times(pairs, 2);
    ir_require(b, dim_less_equal(turned, size), "cannot rotate {} elements of a head of {}", turned, size);
    int side = interleaved ? 4 : 3;
    struct value *both = first_along(b, x, 3, turned);
    both = split_axis(b, both, 3, interleaved ? pairs : two, interleaved ? two : pairs);
    struct value *partners = reversed(b, both, side);
    struct value *signs = ir_constant(b, INGOT_FLOAT32, 1, (int64_t[]){2}, (float[]){-1, 1});
    cosines = ir_unsqueeze(b, ir_cast(b, cosines, x->type), 2U | 1U << side);
    sines = ir_unsqueeze(b, ir_cast(b, sines, x->type), 2U | 1U << side);
    sines = ir_mul(b, sines, along_axis(b, ir_cast(b, signs, x->type), side, 5));
    struct value *kept = ir_mul(b, both, within_shape(b, cosines, &both->shape));
    struct value *y = ir_add(b, kept, ir_mul(b, partners, within_shape(b, sines, &both->shape)));
    y = merge_axes(b, y, 3);
    return ir_concat(b, (struct value *[]){y, slice_from(b, x, 3, turned, dim_sub(size, turned))}, 2, 3);
}

// `heads` is for an input of three axes.
static void set_rotated(struct lowering *op, const struct dim *heads, struct value *cosines,
                        struct value *sines)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input(op, 0));
    bool merged = x->shape.rank == 3;
    x = merged ? split_heads(b, x, heads) : x;
    const struct dim *turned = x->shape.dims[3];
    if (attr_int(op, "rotary_embedding_dim", 0))
        turned = ir_dim(b, attr_count(op, "rotary_embedding_dim", 0));
    ir_require_equal(b, dim_times(cosines->shape.dims[2], 2), turned,
                     "the caches rotate {} elements of a head, not {}");
    ir_require_equal(b, cosines->shape.dims[1], x->shape.dims[2], "there are {} positions for {} tokens");
    x = rotate_pairs(b, x, cosines, sines, attr_is_one(op, "interleaved"));
    set_result(op, merged ? merge_heads(b, x) : x);
}

static struct value *cache_input(struct lowering *op, int index, struct value *places)
{
    return places ? rows_at(op->builder, input_of_rank(op, index, 2, 2), places)
                  : input_of_rank(op, index, 3, 3);
}

static void lower_rotary_embedding(struct lowering *op)
{
    bool merged = input_of_rank(op, 0, 3, 4)->shape.rank == 3;
    struct value *places = optional_of_rank(op, 3, 2);
    struct value *cosines = cache_input(op, 1, places);
    struct value *sines = cache_input(op, 2, places);
    set_rotated(op, merged ? ir_dim(op->builder, attr_count(op, "num_heads", 0)) : NULL, cosines, sines);
}

// A cache may be as wide as half a head though less is rotated. ONNX Runtime then reads its memory as
// narrower rows.
static struct value *microsoft_cache(struct lowering *op, int index, const struct dim *head_size)
{
    struct builder *b = op->builder;
    struct value *cache = input_of_rank(op, index, 2, 2);
    if (!attr_int(op, "rotary_embedding_dim", 0))
        return cache;
    const struct dim *width = cache->shape.dims[1];
    struct shape read = {2, {cache->shape.dims[0], ir_dim(b, attr_count(op, "rotary_embedding_dim", 0) / 2)}};
    if (dim_resolve(width) == read.dims[1])
        return cache;
    ir_require(b, dim_max(dim_equal(width, read.dims[1]), dim_equal(width, dim_over(head_size, 2))),
               "a cache has {} angles for a position, not {}", width, read.dims[1]);
    return ir_reshape(b, first_along(b, merge_axes(b, cache, 0), 0, shape_count(b->module, &read)), &read);
}

// A single position is that of the first token. With no number of heads, whole heads are rotated. 'scale' and
// 'is_packed_batching' have no effect on a result.
static void lower_microsoft_rotary_embedding(struct lowering *op)
{
    struct builder *b = op->builder;
    const struct shape *shape = &input_of_rank(op, 0, 3, 4)->shape;
    struct value *places = input_of_rank(op, 1, 0, 2);
    if (places->shape.rank < 2)
        places = ir_add(b, scalar_input(op, 1), positions(b, shape->dims[shape->rank - 2], 1, 2));
    const struct dim *heads = NULL;
    if (shape->rank == 3 && (attr_int(op, "num_heads", 0) || attr_int(op, "rotary_embedding_dim", 0)))
        heads = ir_dim(b, attr_count(op, "num_heads", 0));
    else if (shape->rank == 3)
        heads = divided(b, shape->dims[2], dim_times(input_of_rank(op, 2, 2, 2)->shape.dims[1], 2));
    const struct dim *head_size = heads ? divided(b, shape->dims[2], heads) : shape->dims[3];
    struct value *cosines = rows_at(b, microsoft_cache(op, 2, head_size), places);
    set_rotated(op, heads, cosines, rows_at(b, microsoft_cache(op, 3, head_size), places));
}

static const struct operator_row operators[] = {
    {STANDARD, "RotaryEmbedding", 23, NEWEST, lower_rotary_embedding, 0},
    {MICROSOFT, "RotaryEmbedding", 1, 1, lower_microsoft_rotary_embedding, 0},
};
FAMILY(rotary, operators);
