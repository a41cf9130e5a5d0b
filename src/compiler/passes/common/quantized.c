// Builds the integer product, and the scaling of its sums.
#include "compiler/passes/common/quantized.h"

const struct dim *product_depth(struct module *module, const struct node *node)
{
    struct shape summed = node->inputs[1]->shape;
    if (node->op == OP_MATMUL)
        return summed.dims[summed.rank - 2];
    summed.dims[0] = dim_constant(&module->dims, 1);
    return shape_count(module, &summed);
}

static struct quantized part_of(struct builder *b, struct quantized x, int from_end, const struct dim *start,
                                const struct dim *count)
{
    x.value = ir_slice(b, x.value, x.value->shape.rank - from_end, start, count, ir_dim(b, 1));
    return x;
}

// A depth that is known only when the model runs may pass what int32 is sure to hold. The rest, which is
// nearly always empty, is a float product.
static struct value *quantized_matmul(struct builder *b, const struct dim *depth, struct quantized x,
                                      struct quantized w)
{
    if (depth->high <= EXACT_DEPTH)
        return ir_scale_sums(b, ir_integer_matmul(b, x, w), x.scale, w.scale);
    const struct dim *exact = dim_min(depth, ir_dim(b, EXACT_DEPTH)), *start = ir_dim(b, 0);
    const struct dim *rest = dim_max(dim_plus(depth, -EXACT_DEPTH), start);
    struct value *left = ir_dequantize(b, part_of(b, x, 1, exact, rest));
    struct value *beyond = ir_matmul(b, left, ir_dequantize(b, part_of(b, w, 2, exact, rest)));
    x = part_of(b, x, 1, start, exact);
    w = part_of(b, w, 2, start, exact);
    return ir_add(b, ir_scale_sums(b, ir_integer_matmul(b, x, w), x.scale, w.scale), beyond);
}

struct value *quantized_product(struct builder *b, const struct node *node, struct quantized x,
                                struct quantized w)
{
    const struct dim *depth = product_depth(b->module, node);
    if (depth->low > EXACT_DEPTH)
        return NULL;
    if (node->op == OP_MATMUL)
        return quantized_matmul(b, depth, x, w);
    struct value *sums = ir_integer_conv(b, node, x, w);
    struct shape channels = {1, {shape_count(b->module, &w.scale->shape)}};
    while (channels.rank < sums->shape.rank - 1)
        shape_append(&channels, ir_dim(b, 1));
    return ir_scale_sums(b, sums, x.scale, ir_reshape(b, w.scale, &channels));
}
