// Recognises a heavy op with constant weights and its bias.
#include "compiler/passes/common/affine.h"

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"
#include "compiler/passes/common/rewrite.h"

static const struct node *with_constant_weights(const struct value *value)
{
    const struct node *node = sole_use_of(value, OP_CONV) ? value->producer : sole_use_of(value, OP_MATMUL);
    if (!node || node_is_integer(node) || !node->inputs[1]->foldable ||
        !value_is_constant(value_base(node->inputs[1])) ||
        value_is_large_broadcast(node->inputs[1], shape_fixed_count(&node->inputs[1]->shape)))
        return NULL;
    return node->op == OP_CONV || node->inputs[1]->shape.rank == 2 ? node : NULL;
}

bool is_per_column(const struct value *constant, const struct node *heavy)
{
    const struct shape *shape = &heavy->outputs[0]->shape;
    int skipped = shape->rank - constant->shape.rank;
    bool fits = value_is_constant(constant) && skipped >= 0;
    for (int i = 0; i < constant->shape.rank && fits; i++) {
        const struct dim *size = constant->shape.dims[i];
        fits =
            dim_is(size, 1) || (skipped + i == heavy_column_axis(heavy) && size == shape->dims[skipped + i]);
    }
    return fits;
}

struct affine as_affine(const struct value *value)
{
    const struct node *add = sole_use_of(value, OP_ADD);
    for (int i = 0; i < 2 && add; i++) {
        const struct node *heavy = with_constant_weights(add->inputs[i]);
        if (heavy && is_per_column(add->inputs[1 - i], heavy))
            return (struct affine){heavy, add->inputs[1 - i]};
    }
    return (struct affine){with_constant_weights(value), NULL};
}
