// Finds the stored numbers, scales and zero points behind a matmul's weights.
#include "compiler/ir/index.h"
#include "compiler/passes/common/quantized.h"

enum { LEAST_BLOCK = 16, LEAST_COLUMNS = 16 }; // with fewer columns, a tile is mostly padding

// Integers, scales or zero points as [blocks, places in a block, columns], as large as they are stored.
static struct value *by_blocks(struct builder *b, struct value *x, int rank, bool columns_first)
{
    x = ir_unsqueeze(b, x, (1U << (rank - x->shape.rank)) - 1);
    if (rank == 2)
        x = ir_unsqueeze(b, x, columns_first ? 2 : 1);
    return columns_first ? ir_permute(b, x, (const int[]){1, 2, 0}) : x;
}

static bool is_stored(struct builder *b, struct value *x)
{
    struct strided view;
    return value_as_strided(b->module, x, &x->shape, &view) && value_is_constant(view.base) &&
           !value_is_large_broadcast(x, shape_fixed_count(&x->shape));
}

// As [blocks, columns], or NULL if it varies within a block.
static struct value *for_blocks(struct builder *b, struct value *parameter, const struct value *codes,
                                bool columns_first)
{
    const struct shape *shape = &codes->shape;
    parameter = ir_fold(b, ir_cast(b, parameter, INGOT_FLOAT32));
    parameter = parameter ? by_blocks(b, parameter, shape->rank, columns_first) : NULL;
    if (!parameter || !dim_is(parameter->shape.dims[1], 1))
        return NULL;
    struct shape all = {2,
                        {shape->rank == 2 ? ir_dim(b, 1) : shape->dims[columns_first],
                         shape->dims[columns_first ? 0 : shape->rank - 1]}};
    return ir_broadcast(b, ir_squeeze(b, parameter, 2), &all);
}

// Finds the integers, scales and zero points of what is dequantised, or is a scaled choice among 16 levels.
static bool find_parts(struct builder *b, const struct value *x, struct quantized *parts,
                       const float **levels)
{
    struct value *const *inputs = x->producer ? x->producer->inputs : NULL;
    if (value_made_by(x, OP_DEQUANTIZE)) {
        *parts = (struct quantized){inputs[0], inputs[1], inputs[2]};
        return true;
    }
    const struct node *choice = value_made_by(x, OP_MUL) ? value_made_by(inputs[0], OP_GATHER) : NULL;
    const struct value *table = choice && choice->input_count == 2 ? choice->inputs[0] : NULL;
    int bits = 0;
    if (!table || !table->data || table->shape.rank != 1 || !dim_is(table->shape.dims[0], LEVELS) ||
        !value_packed_in(choice->inputs[1], &bits) || bits != 4)
        return false;
    *parts = (struct quantized){choice->inputs[1], inputs[1], ir_integer(b, INGOT_UINT8, 0)};
    *levels = table->data;
    return true;
}

struct value *blockwise_product(struct builder *b, const struct node *matmul)
{
    struct value *weights = matmul->inputs[1];
    int last = weights->shape.rank - 1;
    struct strided view;
    struct quantized parts;
    struct product_attributes how = matmul->attributes.product;
    if (b->module->placing.placements.count) // a GPU decodes any weights by itself
        return NULL;
    if (!weights->foldable || matmul->inputs[0]->type != INGOT_FLOAT32 ||
        !value_as_strided(b->module, weights, &weights->shape, &view) || !dim_is(view.offset, 0) ||
        !find_parts(b, view.base, &parts, &how.levels))
        return NULL;
    for (int axis = 0; axis < last - 1; axis++)
        if (!dim_is(view.strides[axis], 0))
            return NULL;
    struct value *codes = parts.value;
    const struct shape *shape = &view.base->shape;
    int64_t columns = dim_value(weights->shape.dims[last]), depth = dim_value(weights->shape.dims[last - 1]);
    if (shape->rank < 2 || shape->rank > 3 || !shape_equal(&codes->shape, shape) || columns < LEAST_COLUMNS ||
        depth < LEAST_BLOCK || !type_is_integer(codes->type) || type_bits(codes->type) > 8)
        return NULL;

    int64_t padded = shape_fixed_count(shape) / columns;
    bool columns_first = dim_is(view.strides[last - 1], 1);
    if (!dim_is(shape->dims[columns_first ? 0 : shape->rank - 1], columns) ||
        !dim_is(view.strides[last], columns_first ? padded : 1) ||
        !dim_is(view.strides[last - 1], columns_first ? 1 : columns))
        return NULL;
    how.allows_bytes |= b->module->precision == INGOT_PRECISION_INT8;
    how.block =
        shape->rank == 2 ? round_up(padded, 2L * LEAST_BLOCK) : dim_value(shape->dims[1 + columns_first]);
    how.depth = depth;
    how.bits = type_bits(codes->type);
    struct value *bytes = columns_first ? value_packed_in(codes, &how.bits) : NULL;
    how.per_byte = bytes ? 8 / how.bits : 1;
    struct value *scale = for_blocks(b, parts.scale, codes, columns_first);
    struct value *zero = for_blocks(b, parts.zero, codes, columns_first);
    if (how.block % LEAST_BLOCK != 0 || !scale || !zero || (how.levels && !bytes))
        return NULL;
    const int64_t sizes[] = {padded / how.per_byte, columns, padded / how.per_byte};
    struct shape matrix = shape_of_sizes(b->module, 2, sizes + columns_first);
    codes = ir_reshape(b, bytes ?: codes, &matrix);
    if (!is_stored(b, codes))
        return NULL;
    struct value *inputs[] = {matmul->inputs[0],
                              columns_first ? ir_permute(b, codes, (const int[]){1, 0}) : codes, scale, zero};
    struct node *node = node_copy(b, matmul, COUNT_OF(inputs), inputs);
    node->attributes.product = how;
    return node_finish(b, node);
}
