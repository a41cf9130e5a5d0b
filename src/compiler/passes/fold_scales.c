// Folds constant scales and shifts that follow a matmul or convolution, batch norm among them, into its
// weights and its bias. The weights are not copied: the node carries the scale, and packing applies it.
#include <math.h>

#include "compiler/ir/kernel.h"
#include "compiler/passes/common/affine.h"
#include "compiler/passes/common/rewrite.h"
#include "kernels/fused/elements.h"

enum { MAX_VIEWS = 4 };

// A scale far from 1 could take weights out of float32's range where the products are well inside it.
static bool is_safe_scale(const struct value *scale)
{
    const double limit = 0x1p40;
    double largest = 0;
    for (int64_t i = 0, count = shape_fixed_count(&scale->shape); i < count; i++) {
        double magnitude = fabs(element_as_double(scale->type, value_data(scale), i));
        if (!(magnitude < limit))
            return false;
        largest = fmax(largest, magnitude);
    }
    // Trained networks have dead channels, whose tiny scales are lost beside the others.
    return largest == 0 || largest > 1 / limit;
}

static struct value *scale_affine(struct builder *b, struct affine affine, struct value *scale)
{
    const struct node *heavy = affine.heavy;
    if (type_is_half(heavy->inputs[1]->type)) // scaled, they would be halves no more
        return NULL;
    struct shape columns = {1, {heavy->outputs[0]->shape.dims[heavy_column_axis(heavy)]}};
    struct shape flat = {1, {shape_count(b->module, &scale->shape)}};
    struct value *factors = ir_broadcast(b, ir_reshape(b, scale, &flat), &columns);
    factors = ir_fold(b, heavy->input_count > 2 ? ir_mul(b, factors, heavy->inputs[2]) : factors);
    struct value *bias = affine.bias ? ir_fold(b, ir_mul(b, affine.bias, scale)) : NULL;
    if (!factors || !is_safe_scale(factors) || (affine.bias && !bias))
        return NULL;
    struct value *product =
        node_repeat(b, heavy, 3, (struct value *[]){heavy->inputs[0], heavy->inputs[1], factors});
    return bias ? ir_add(b, product, bias) : product;
}

// A single number also reaches the weights through the reshape and permute that split attention's heads.
static struct value *fold_scale(struct builder *b, struct value *x, struct value *scale, int views)
{
    struct affine affine = as_affine(x);
    if (affine.heavy)
        return is_per_column(scale, affine.heavy) ? scale_affine(b, affine, scale) : NULL;
    const struct node *view = sole_use_of(x, OP_RESHAPE) ? x->producer : sole_use_of(x, OP_PERMUTE);
    if (!view || views == MAX_VIEWS || shape_fixed_count(&scale->shape) != 1)
        return NULL;
    struct value *scaled =
        fold_scale(b, view->inputs[0], ir_reshape(b, scale, &(struct shape){0}), views + 1);
    return scaled ? node_repeat(b, view, 1, &scaled) : NULL;
}

static struct value *fold_shift(struct builder *b, const struct value *x, struct value *shift)
{
    struct affine affine = as_affine(x);
    if (!affine.heavy || !affine.bias || !is_per_column(shift, affine.heavy))
        return NULL;
    struct value *bias = ir_fold(b, ir_add(b, affine.bias, shift));
    return bias ? ir_add(b, affine.heavy->outputs[0], bias) : NULL;
}

static struct value *fold_node(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    bool commutes = node->op == OP_MUL || node->op == OP_ADD;
    if ((!commutes && node->op != OP_DIV && node->op != OP_SUB) || node->outputs[0]->type != INGOT_FLOAT32)
        return NULL;
    int side = commutes && value_is_constant(node->inputs[0]) ? 0 : 1;
    struct value *constant = node->inputs[side];
    struct value *x = node->inputs[1 - side];
    if (!value_is_constant(constant) || (!commutes && shape_fixed_count(&constant->shape) > SMALL_CONSTANT))
        return NULL;
    if (!as_affine(x).heavy && !sole_use_of(x, OP_RESHAPE) && !sole_use_of(x, OP_PERMUTE))
        return NULL;
    if (node->op == OP_MUL || node->op == OP_DIV)
        return fold_scale(
            b, x, node->op == OP_MUL ? constant : ir_div(b, ir_number(b, INGOT_FLOAT32, 1), constant), 0);
    return fold_shift(b, x, node->op == OP_ADD ? constant : ir_unary(b, OP_NEG, constant));
}

void fold_scales(struct graph *graph)
{
    rewrite_graph(graph, fold_node, NULL);
}
