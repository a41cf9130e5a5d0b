// For precision "int8": gives each matmul and convolution with constant weights 8-bit operands, if it gains.
// Weights get a scale for each column. The input gets a scale and a zero point for each row, or each image,
// as it comes, so that no result depends on the rest of its batch.
#include <math.h>
#include <string.h>

#include "compiler/ir/index.h"
#include "compiler/passes/common/quantized.h"
#include "compiler/passes/common/rewrite.h"
#include "compiler/passes/common/windows.h"
#include "kernels/tuned/integer.h"

// A matrix within a constant.
struct float_weights {
    const struct value *base;
    int64_t offset, columns, depth, column_stride, depth_stride;
};

// The weights as they lie in memory, where they fill a block of a constant.
static bool find_matrix(struct builder *b, const struct node *node, struct float_weights *matrix)
{
    bool is_conv = node->op == OP_CONV;
    struct strided view;
    struct value *weights = node->inputs[1];
    if (!is_conv && weights->shape.rank != 2)
        return false;
    struct shape flat = {2, {weights->shape.dims[0], product_depth(b->module, node)}};
    struct value *viewed = is_conv ? ir_reshape(b, weights, &flat) : weights;
    if (!viewed->foldable || !value_as_strided(b->module, viewed, &viewed->shape, &view) ||
        !value_is_constant(view.base))
        return false;
    int columns = !is_conv;
    *matrix = (struct float_weights){.base = view.base,
                                     .offset = dim_value(view.offset),
                                     .columns = dim_value(viewed->shape.dims[columns]),
                                     .depth = dim_value(viewed->shape.dims[!columns]),
                                     .column_stride = dim_value(view.strides[columns]),
                                     .depth_stride = dim_value(view.strides[!columns])};
    return !value_is_large_broadcast(viewed, matrix->columns * matrix->depth);
}

static bool round_matrix(const struct float_weights *matrix, int8_t *bytes, float *scales)
{
    struct weight_matrix floats = {(const float *)value_data(matrix->base) + matrix->offset,
                                   matrix->column_stride, .channel_stride = matrix->depth_stride};
    return integer_quantize(&floats, matrix->depth, matrix->columns, bytes, scales);
}

static void make_bytes(const struct weight *weight, void *target)
{
    const struct float_weights *matrix = weight->source;
    round_matrix(matrix, target, NEW_ARRAY(weight->module->scratch, float, matrix->columns));
}

// The scales are noted, so that a later variant need not read the floats unless it packs the bytes anew. NULL
// unless the floats are finite.
static const float *find_scales(struct module *module, const struct float_weights *matrix,
                                struct weight *bytes)
{
    size_t size = (size_t)matrix->columns * sizeof(float);
    struct digest digest = bytes->digest;
    digest_add(&digest, "scales", strlen("scales"));
    struct weight_table *table = module->weight_table;
    const float *noted = table ? weight_table_find(table, digest) : NULL;
    if (noted)
        return noted;
    int8_t *rounded = arena_alloc_data(module->arena, bytes->bytes);
    float *scales = arena_alloc_data(module->arena, size);
    if (!round_matrix(matrix, rounded, scales))
        return NULL;
    bytes->data = rounded;
    return table ? memcpy(weight_table_add(table, digest, size), scales, size) : scales;
}

// Its value is NULL unless they are finite.
static struct quantized quantize_matrix(struct builder *b, const struct node *node,
                                        const struct float_weights *matrix)
{
    struct digest digest = value_digest(matrix->base);
    int64_t place[] = {matrix->offset, matrix->columns, matrix->depth, matrix->column_stride,
                       matrix->depth_stride};
    digest_add(&digest, place, sizeof place);
    struct weight *bytes = weight_of(b->module, digest, (size_t)(matrix->columns * matrix->depth));
    bytes->make = make_bytes;
    bytes->source = arena_copy(b->module->arena, matrix, sizeof *matrix);
    const float *scales = find_scales(b->module, matrix, bytes);
    if (!scales)
        return (struct quantized){0};
    bool by_columns = matrix->column_stride != 1;
    const int64_t sizes[] = {matrix->depth, matrix->columns, matrix->depth};
    struct value *value = ir_weight(b, INGOT_INT8, 2, sizes + by_columns, bytes);
    if (by_columns != (node->op == OP_CONV))
        value = ir_permute(b, value, (const int[]){1, 0});
    struct value *scale = ir_constant(b, INGOT_FLOAT32, 1, &matrix->columns, scales);
    if (node->input_count > 2)
        scale = ir_mul(b, scale, node->inputs[2]);
    return (struct quantized){ir_reshape(b, value, &node->inputs[1]->shape), ir_fold(b, scale) ?: scale,
                              NULL};
}

static const char *why_not(const struct module *module, const struct node *node,
                           const struct float_weights *matrix)
{
    struct conv_shape shape = node->op == OP_CONV ? nominal_conv_shape(node) : nominal_matmul_shape(node);
    if (node->op == OP_CONV && conv_takes_any_layout(&shape))
        return "an image's few channels need all their precision";
    if (matrix->depth > EXACT_DEPTH)
        return "its sums might not fit in 32 bits";
    return integer_pays(&module->target, &shape) ? NULL
                                                 : "quantising its input would cost more than it saves";
}

bool quantizing_pays(struct module *module, const struct node *node)
{
    return !why_not(module, node, &(struct float_weights){.depth = dim_nominal(product_depth(module, node))});
}

// Rows that fill their range evenly have precision to spare, and give some up if small inputs are faster.
static struct quantized quantize_input(struct builder *b, const struct node *node)
{
    struct value *x = node->inputs[0], *least_scale = NULL;
    int rank = x->shape.rank, steps = integer_fast_magnitude(&b->module->target);
    unsigned all = (1U << rank) - 1, axes = node->op == OP_CONV ? all - 1 : all ^ all >> 1;
    if (steps && node->op == OP_MATMUL) {
        double share = 1.0 / steps / (double)dim_value(product_depth(b->module, node));
        struct value *shares = ir_mul(b, ir_unary(b, OP_ABS, x), ir_number(b, INGOT_FLOAT32, share));
        least_scale = ir_reduce(b, REDUCE_SUM, shares, axes);
    }
    return ir_quantize_range(b, x, axes, least_scale);
}

static struct value *quantize_node(struct builder *b, struct node *node, void *inputs)
{
    if ((node->op != OP_MATMUL && node->op != OP_CONV) || node_is_integer(node))
        return NULL;
    struct float_weights matrix;
    node->why_float = find_matrix(b, node, &matrix) ? why_not(b->module, node, &matrix)
                                                    : "it has no one matrix of constant weights";
    struct quantized w = node->why_float ? (struct quantized){0} : quantize_matrix(b, node, &matrix);
    if (!w.value) {
        node->why_float = node->why_float ?: "its weights are not finite";
        return NULL;
    }
    int key[] = {node->inputs[0]->id, (int)node->op};
    struct quantized **x = (struct quantized **)map_slot(b->module->pass_arena, inputs, key, sizeof key);
    if (!*x) {
        struct quantized quantized = quantize_input(b, node);
        *x = arena_copy(b->module->pass_arena, &quantized, sizeof quantized);
    }
    return quantized_product(b, node, **x, w);
}

void quantize_weights(struct graph *graph)
{
    rewrite_graph(graph, quantize_node, &(struct map){0});
}
