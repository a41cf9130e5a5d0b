// For precision "int8": gives each matmul and convolution with constant weights 8-bit operands, if it gains.
// Weights get a scale for each column. The input gets a scale and a zero point for each row, or each image,
// as it comes, so that no result depends on the rest of its batch.
#include <math.h>

#include "compiler/ir/index.h"
#include "compiler/passes/common/quantized.h"
#include "compiler/passes/common/rewrite.h"
#include "compiler/passes/common/windows.h"
#include "kernels/tuned/integer.h"

struct float_weights {
    struct weight_matrix elements;
    int64_t columns, depth;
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
    *matrix = (struct float_weights){{(const float *)value_data(view.base) + dim_value(view.offset),
                                      dim_value(view.strides[columns]),
                                      .channel_stride = dim_value(view.strides[!columns])},
                                     .columns = dim_value(viewed->shape.dims[columns]),
                                     .depth = dim_value(viewed->shape.dims[!columns])};
    return !value_is_spread(viewed, matrix->columns * matrix->depth);
}

// Its value is NULL unless they are finite.
static struct quantized quantize_matrix(struct builder *b, const struct node *node,
                                        const struct float_weights *matrix)
{
    struct arena *arena = b->module->arena;
    int64_t count = matrix->columns * matrix->depth;
    budget_take_memory(&b->module->budget, (size_t)count);
    int8_t *bytes = arena_alloc_data(arena, (size_t)count);
    float *scales = NEW_ARRAY(arena, float, matrix->columns);
    if (!integer_quantize(&matrix->elements, matrix->depth, matrix->columns, bytes, scales))
        return (struct quantized){0};
    bool by_columns = matrix->elements.column_stride != 1;
    const int64_t sizes[] = {matrix->depth, matrix->columns, matrix->depth};
    struct value *value = ir_constant(b, INGOT_INT8, 2, sizes + by_columns, bytes);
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
        unsigned all = (1U << node->inputs[0]->shape.rank) - 1;
        struct quantized quantized =
            ir_quantize_range(b, node->inputs[0], node->op == OP_CONV ? all - 1 : all ^ all >> 1);
        *x = arena_copy(b->module->pass_arena, &quantized, sizeof quantized);
    }
    return quantized_product(b, node, **x, w);
}

void quantize_weights(struct graph *graph)
{
    rewrite_graph(graph, quantize_node, &(struct map){0});
}
