// Operators on weights that are quantised by blocks, and may be packed several to a byte.
#include <inttypes.h>

#include "compiler/ir/index.h"
#include "compiler/onnx/quantization.h"

enum { LEVEL_OF_BYTES = 4 }; // the accuracy level that lets the input be quantised

static int bits_of(struct lowering *op)
{
    int64_t bits = attr_count(op, "bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        unsupported(op, "weights of %" PRId64 " bits are not implemented", bits);
    return (int)bits;
}

// The zero point of packed numbers that have none.
static struct value *middle_of(struct builder *b, int bits)
{
    return ir_integer(b, INGOT_UINT8, 1 << (bits - 1));
}

// A scale or zero point for each [column, block], made to broadcast over [column, block, place in it].
static struct value *by_column(struct lowering *op, struct value *parameter, const struct shape *blocks)
{
    struct builder *b = op->builder;
    parameter = ir_reshape(b, parameter, &(struct shape){2, {blocks->dims[0], blocks->dims[1]}});
    if (!optional_input(op, 4))
        return ir_unsqueeze(b, parameter, 4);
    struct value *block_of_row =
        pad_to(b, input_of_rank(op, 4, 1, 1), 0, dim_mul(blocks->dims[1], blocks->dims[2]));
    return ir_reshape(b, ir_gather(b, parameter, block_of_row, 1), blocks);
}

static void lower_matmul_n_bits(struct lowering *op)
{
    struct builder *b = op->builder;
    int bits = bits_of(op);
    int64_t depth = attr_count(op, "K", 0);
    int64_t columns = attr_count(op, "N", 0);
    int64_t block = attr_count(op, "block_size", 0);
    if (attr_int(op, "weight_prepacked", 0))
        unsupported(op, "attribute 'weight_prepacked' is not implemented");
    if (block * bits % 8)
        invalid("a block of %" PRId64 " weights does not fill whole bytes", block);
    int64_t block_count = divide_up(depth, block);
    struct shape blocks = shape_of_sizes(b->module, 3, (int64_t[]){columns, block_count, block});
    struct shape packed = shape_of_sizes(b->module, 3, (int64_t[]){columns, block_count, block * bits / 8});
    struct value *zero = optional_input(op, 3);
    if (zero && !type_is_float(zero->type)) {
        struct shape rows =
            shape_of_sizes(b->module, 2, (int64_t[]){columns, divide_up(block_count * bits, 8)});
        zero = first_along(b, ir_unpack(b, ir_reshape(b, zero, &rows), bits), 1, blocks.dims[1]);
    }
    struct value *weights = ir_unpack(b, ir_reshape(b, input(op, 1), &packed), bits);
    struct value *scale = by_column(op, input(op, 2), &blocks);
    weights = dequantize(b, weights, scale, zero ? by_column(op, zero, &blocks) : middle_of(b, bits));
    weights = first_along(b, merge_axes(b, weights, 1), 1, ir_dim(b, depth));
    struct value *y = numpy_matmul(b, widened(b, input(op, 0)), swap_axes(b, weights, 0, 1));
    struct node *product = value_made_by(value_base(y), OP_MATMUL) ? value_base(y)->producer : NULL;
    if (product)
        product->attributes.product.allows_bytes = attr_int(op, "accuracy_level", 0) == LEVEL_OF_BYTES;
    set_result(op, plus_input(op, y, 5));
}

// bitsandbytes' FP4 and NF4.
static const float bnb4_levels[][LEVELS] = {
    {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F, -0.0F, -1 / 192.0F, -2 / 3.0F, -1,
     -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F},
    {-1, -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F, -0.0910500363F, 0,
     0.0795802996F, 0.160930201F, 0.246112302F, 0.337915242F, 0.440709829F, 0.562617004F, 0.722956836F, 1}};

// The blocks run on from one column of weights into the next, so they are cut into pieces that none
// straddles. The first of a byte's two numbers is in its high half.
static void lower_matmul_bnb4(struct lowering *op)
{
    struct builder *b = op->builder;
    int64_t depth = attr_count(op, "K", 0), columns = attr_count(op, "N", 0);
    int64_t block = attr_count(op, "block_size", 0), kind = attr_int(op, "quant_type", -1);
    if (kind < 0 || kind >= COUNT_OF(bnb4_levels))
        invalid("attribute 'quant_type' must be 0 for FP4 or 1 for NF4");
    if (block & (block - 1))
        invalid("a block of %" PRId64 " weights is no power of two", block);
    int64_t piece = min_int(block, depth & -depth);
    struct shape shape = shape_of_sizes(b->module, 3, (int64_t[]){columns, depth / piece, piece});
    const struct dim *count = shape_count(b->module, &shape);

    struct value *bytes = ir_reshape(b, input(op, 1), &(struct shape){1, {dim_over(dim_plus(count, 1), 2)}});
    struct value *four = ir_integer(b, INGOT_UINT8, 4);
    bytes = ir_or(b, ir_binary(b, OP_SHIFT_RIGHT, bytes, four), ir_binary(b, OP_SHIFT_LEFT, bytes, four));
    bytes = ir_fold(b, bytes) ?: bytes;
    if (piece > 1)
        bytes =
            ir_reshape(b, bytes, &(struct shape){3, {shape.dims[0], shape.dims[1], ir_dim(b, piece / 2)}});
    struct value *codes = ir_unpack(b, bytes, 4);
    codes = piece > 1 ? codes : ir_reshape(b, first_along(b, codes, 0, count), &shape);

    struct value *scale = ir_reshape(b, ir_cast(b, input(op, 2), INGOT_FLOAT32),
                                     &(struct shape){1, {dim_over(dim_plus(count, block - 1), block)}});
    scale = first_along(b, repeat_elements(b, scale, 0, block / piece), 0, dim_over(count, piece));
    shape.dims[2] = ir_dim(b, 1);
    struct value *levels = ir_constant(b, INGOT_FLOAT32, 1, &(int64_t){LEVELS}, bnb4_levels[kind]);
    struct value *weights =
        merge_axes(b, ir_mul(b, ir_gather(b, levels, codes, 0), ir_reshape(b, scale, &shape)), 1);
    weights = attr_int(op, "transB", 1) ? swap_axes(b, weights, 0, 1) : weights;
    set_result(op, numpy_matmul(b, widened(b, input(op, 0)), weights));
}

// The bytes and their parameters are gathered first, so the table stays as it is stored.
static void lower_gather_block_quantized(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *table = input(op, 0), *indices = ir_cast(b, input(op, 1), INGOT_INT64);
    int rank = table->shape.rank, picked = axis_index(attr_int(op, "gather_axis", 0), rank);
    int blocked = axis_index(attr_int(op, "quantize_axis", 1), rank);
    int bits = table->type == INGOT_UINT8 ? bits_of(op) : 8;
    if (bits < 8 && (blocked != rank - 1 || picked == blocked))
        invalid("packed numbers must be quantised along the last axis, and gathered along another");
    struct shape blocks = table->shape;
    const struct dim *size = dim_times(blocks.dims[blocked], 8 / bits);
    int64_t block =
        attr_int(op, "block_size", 128) ? attr_count(op, "block_size", 128) : max_int(size->high, 1);
    blocks.dims[blocked] = dim_over(dim_plus(size, block - 1), block);

    // An index that is out of range gives zeros.
    struct value *count = ir_dim_scalar(b, table->shape.dims[picked]), *first = number_like(b, indices, 0);
    indices = ir_select(b, ir_less(b, indices, first), ir_add(b, indices, count), indices);
    struct value *inside = ir_and(b, ir_less_equal(b, first, indices), ir_less(b, indices, count));
    indices = ir_select(b, inside, indices, first);
    struct value *codes = ir_gather(b, table, indices, picked);
    codes = bits < 8 ? ir_unpack(b, codes, bits) : codes;

    struct value *parameters[] = {input_of_rank(op, 2, rank, rank), optional_of_rank(op, 3, rank)};
    if (parameters[1] && bits < 8) {
        ir_require_equal(b, parameters[1]->shape.dims[blocked],
                         dim_over(dim_plus(dim_times(blocks.dims[blocked], bits), 7), 8),
                         "a row has {} bytes of zero points, and not {}");
        parameters[1] = first_along(b, ir_unpack(b, parameters[1], bits), blocked, blocks.dims[blocked]);
    }
    int axis = blocked + (blocked > picked ? indices->shape.rank - 1 : 0);
    struct value *places =
        picked == blocked ? ir_div(b, indices, ir_integer(b, INGOT_INT64, block)) : indices;
    for (int i = 0; i < COUNT_OF(parameters) && parameters[i]; i++) {
        parameters[i] = ir_gather(b, ir_broadcast(b, parameters[i], &blocks), places, picked);
        if (picked != blocked)
            parameters[i] = over_blocks(b, parameters[i], codes, axis, block);
    }
    if (!parameters[1] && table->type == INGOT_UINT8)
        parameters[1] = middle_of(b, bits);
    struct value *y = dequantize(b, codes, parameters[0], parameters[1]);
    inside = ir_unsqueeze(b, inside, axes_between(indices->shape.rank, y->shape.rank - picked));
    set_output(op, 0, ir_cast(b, zero_unless(b, inside, y), input(op, 2)->type));
}

static const struct operator_row operators[] = {
    {MICROSOFT, "GatherBlockQuantized", 1, 1, lower_gather_block_quantized, 0},
    {MICROSOFT, "MatMulBnb4", 1, 1, lower_matmul_bnb4, 0},
    {MICROSOFT, "MatMulNBits", 1, 1, lower_matmul_n_bits, 0},
};
FAMILY(blockwise, operators);
