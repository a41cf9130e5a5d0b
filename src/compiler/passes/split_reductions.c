// Reduces a long run of elements in parts, and then the parts, if it has too few results for threads to
// share. The parts follow from the shape alone, so the order of a sum is the same at any thread count.
#include "compiler/ir/index.h"
#include "compiler/passes/common/rewrite.h"

enum {
    LEAST_ELEMENTS = 1 << 17, // about 10 microseconds
    LEAST_TASKS = 4,
    TASK_COLUMNS = 64, // that a thread takes together, where results lie side by side
    WANTED_PARTS = 16,
    MOST_PARTS = 256,
    LEAST_PART = 1024
};

static bool is_reduced(const struct node *node, int axis)
{
    return node->attributes.reduce.axes >> axis & 1;
}

// The outermost in memory of the reduced axes, and how many elements each of its positions adds to a result.
// -1 unless the node gains by a split.
static int axis_to_split(const struct node *node, double *within)
{
    const struct value *x = node->inputs[0];
    double elements = 1, results = 1, columns = 1;
    int outermost = -1;
    for (int i = 0; i < x->shape.rank; i++) {
        int axis = value_axis(x, i);
        double size = (double)dim_nominal(x->shape.dims[axis]);
        elements *= size;
        if (!is_reduced(node, axis)) {
            results *= size;
            columns *= size;
        } else if (size > 1) {
            *within = outermost < 0 ? 1 : *within * size;
            outermost = outermost < 0 ? axis : outermost;
            columns = 1;
        }
    }
    double tasks = results / (columns < TASK_COLUMNS ? columns : TASK_COLUMNS);
    return elements >= LEAST_ELEMENTS && tasks < LEAST_TASKS ? outermost : -1;
}

// The least divisor that is enough, or else the greatest. 1 if there is none.
static int64_t count_parts(const struct dim *size)
{
    int64_t parts = 1;
    for (int64_t i = 2; i <= MOST_PARTS && parts < WANTED_PARTS && dim_is_constant(size); i++)
        parts = dim_value(size) % i ? parts : i;
    return parts;
}

// Gives `to` the order of `from`, but with `axis` twice over if it has one more.
static struct value *order_like(struct value *to, const struct value *from, int axis)
{
    bool splits = to->shape.rank > from->shape.rank;
    to->has_order = from->has_order;
    for (int i = 0, place = 0; i < from->shape.rank; i++) {
        int old = value_axis(from, i);
        if (splits && old == axis)
            to->order[place++] = (int8_t)axis;
        to->order[place++] = (int8_t)(old + (splits && old >= axis));
    }
    return to;
}

// Reductions of one value read one view, and so can share a kernel.
static struct value *in_parts(struct builder *b, struct map *views, struct value *x, int axis, int64_t parts)
{
    int key[] = {x->id, axis};
    struct value *view = map_get(views, key, sizeof key);
    if (view)
        return view;
    struct shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        if (i == axis)
            shape_append(&shape, ir_dim(b, parts));
        shape_append(&shape, i == axis ? dim_over(x->shape.dims[i], parts) : x->shape.dims[i]);
    }
    view = order_like(ir_reshape(b, x, &shape), x, axis);
    *map_slot(b->module->pass_arena, views, key, sizeof key) = view;
    return view;
}

// The node stays, to reduce the parts.
static struct value *split_reduction(struct builder *b, struct node *node, void *views)
{
    double within = 1;
    int axis = node->op == OP_REDUCE && !node->inputs[0]->foldable ? axis_to_split(node, &within) : -1;
    if (axis < 0)
        return NULL;
    struct value *x = node->inputs[0];
    enum reduction kind = node->attributes.reduce.kind;
    unsigned axes = node->attributes.reduce.axes, before = (1U << axis) - 1;
    int64_t parts = count_parts(x->shape.dims[axis]);
    if (parts > 1 && !dim_is(x->shape.dims[axis], parts) && x->shape.rank < MAX_RANK) {
        struct value *view = in_parts(b, views, x, axis, parts);
        struct value *partial = ir_reduce(b, kind, view, (axes & before) | (axes & ~before) << 1);
        node->inputs[0] = order_like(ir_squeeze(b, order_like(partial, view, axis), 2U << axis), x, axis);
    } else if (within >= LEAST_PART) {
        node->inputs[0] = order_like(ir_reduce(b, kind, x, axes & ~(1U << axis)), x, axis);
    }
    return NULL;
}

void split_reductions(struct graph *graph)
{
    rewrite_graph(graph, split_reduction, &(struct map){0});
}
