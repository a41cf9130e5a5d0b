// Lets a matmul read its right operand where it lies, when it would be copied only to be scaled or to have
// its matrices repeated. Exports do both to the whole of a decoder's cache.
#include <math.h>

#include "compiler/ir/index.h"
#include "compiler/passes/common/rewrite.h"

enum { MAX_VIEWS = 6 };

// The same views of what a number multiplies, and that number. NULL unless nothing else reads the product.
static struct value *unscaled(struct builder *b, struct value *x, double *factor, int views)
{
    const double least = 0x1p-16; // a factor between this and 1 takes no ordinary float out of range
    const struct node *node = x->use_count == 1 ? x->producer : NULL;
    if (node && node_is_strided_view(node) && views < MAX_VIEWS) {
        struct value *input = unscaled(b, node->inputs[0], factor, views + 1);
        return input ? node_repeat(b, node, 1, &input) : NULL;
    }
    for (int side = 0; node && node->op == OP_MUL && side < 2; side++)
        if (value_as_number(node->inputs[side], factor) && fabs(*factor) >= least && fabs(*factor) <= 1 &&
            shape_equal(&node->inputs[1 - side]->shape, &x->shape))
            return node->inputs[1 - side];
    return NULL;
}

static bool is_float_product(const struct node *node)
{
    return node->op == OP_MATMUL && node->input_count == 2 && node->outputs[0]->type == INGOT_FLOAT32 &&
           !node_is_integer(node) && !node->inputs[0]->foldable && !node->inputs[1]->foldable;
}

static struct value *scale_the_smaller(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (!is_float_product(node) || dim_nominal(shape_count(b->module, &node->inputs[0]->shape)) >
                                       dim_nominal(shape_count(b->module, &node->inputs[1]->shape)))
        return NULL;
    double factor;
    struct value *right = unscaled(b, node->inputs[1], &factor, 0);
    if (!right)
        return NULL;
    struct value *left = ir_mul(b, node->inputs[0], ir_number(b, INGOT_FLOAT32, factor));
    return node_repeat(b, node, 2, (struct value *[]){left, right});
}

// How many times the nearest broadcast behind a view repeats each element, or NULL.
static const struct dim *repeats_in(struct module *module, const struct value *view)
{
    for (int i = 0; i < MAX_VIEWS && value_is_read_through(view); i++, view = view->producer->inputs[0])
        if (view->producer->op == OP_BROADCAST)
            return dim_exact_div(shape_count(module, &view->shape),
                                 shape_count(module, &view->producer->inputs[0]->shape));
    return NULL;
}

static struct shape with_axis_split(const struct shape *shape, int axis, const struct dim *outer,
                                    const struct dim *inner)
{
    struct shape split = {0};
    for (int i = 0; i < shape->rank; i++) {
        if (i == axis)
            shape_append(&split, outer);
        shape_append(&split, i == axis ? inner : shape->dims[i]);
    }
    return split;
}

// No stride steps through a batch axis that holds each matrix several times, but two do.
static struct value *split_repeats(struct builder *b, const struct node *node)
{
    struct value *x = node->inputs[0], *y = node->inputs[1];
    const struct dim *repeats = repeats_in(b->module, y);
    struct strided view;
    if (!repeats || !dim_is_constant(repeats) || dim_value(repeats) < 2 || x->shape.rank != y->shape.rank ||
        y->shape.rank == MAX_RANK || value_as_strided(b->module, y, &y->shape, &view))
        return NULL;
    for (int axis = y->shape.rank - 3; axis >= 0; axis--) {
        const struct dim *distinct = dim_exact_div(y->shape.dims[axis], repeats);
        if (!distinct || x->shape.dims[axis] != y->shape.dims[axis])
            continue;
        struct shape left = with_axis_split(&x->shape, axis, distinct, repeats);
        struct shape right = with_axis_split(&y->shape, axis, distinct, repeats);
        struct value *split = ir_reshape(b, y, &right);
        if (value_as_strided(b->module, split, &right, &view))
            return ir_reshape(b, node_repeat(b, node, 2, (struct value *[]){ir_reshape(b, x, &left), split}),
                              &node->outputs[0]->shape);
    }
    return NULL;
}

// A matmul writes its result in the order of a permute that follows it, so one goes before the reshape that
// joins two batch axes again.
static struct value *permute_before_joining(struct builder *b, const struct node *permute)
{
    const struct shape *joined = &permute->inputs[0]->shape;
    const struct node *reshape = sole_use_of(permute->inputs[0], OP_RESHAPE);
    struct value *product = reshape ? reshape->inputs[0] : NULL;
    if (!product || !sole_use_of(product, OP_MATMUL) || product->shape.rank != joined->rank + 1)
        return NULL;
    for (int axis = 0; axis < joined->rank - 2; axis++) {
        const struct dim *outer = product->shape.dims[axis], *inner = product->shape.dims[axis + 1];
        struct shape split = with_axis_split(joined, axis, outer, inner);
        if (!shape_equal(&split, &product->shape) || dim_mul(outer, inner) != joined->dims[axis])
            continue;
        int axes[MAX_RANK];
        for (int i = 0, count = 0; i < joined->rank; i++) {
            int from = (int)permute->attributes.axes[i];
            axes[count++] = from + (from > axis);
            if (from == axis)
                axes[count++] = axis + 1;
        }
        return ir_reshape(b, ir_permute(b, product, axes), &permute->outputs[0]->shape);
    }
    return NULL;
}

static struct value *regroup(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (node->op == OP_PERMUTE)
        return permute_before_joining(b, node);
    return is_float_product(node) ? split_repeats(b, node) : NULL;
}

void read_in_place(struct graph *graph)
{
    rewrite_graph(graph, scale_the_smaller, NULL);
    rewrite_graph(graph, regroup, NULL);
}
