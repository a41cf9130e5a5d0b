// Building views.
#include "compiler/ir/node.h"

// A concat of more parts is a tree of concats, so that no kernel grows with the graph.
enum { MAX_PARTS = 256 };

static struct node *view_of(struct builder *b, enum op op, struct value *x, int dim_count,
                            const struct dim *const *dims)
{
    struct node *node = node_create(b, op, 1, &x, dim_count, dims, 1);
    node->outputs[0]->shape = x->shape;
    return node;
}

static void require_axis(const struct value *x, int axis)
{
    if (axis < 0 || axis >= x->shape.rank)
        throw_error(INGOT_BAD_MODEL, "axis %d is outside a tensor of rank %d", axis, x->shape.rank);
}

static struct shape require_sizes(struct builder *b, const struct shape *shape)
{
    struct shape checked = *shape;
    for (int i = 0; i < shape->rank; i++)
        checked.dims[i] = require_size(b, shape->dims[i], "a shape cannot have the size {}");
    return checked;
}

static struct value *reshaping(struct builder *b, enum op op, struct value *x, const struct shape *shape)
{
    if (shape_equal(&x->shape, shape))
        return x;
    struct node *node = view_of(b, op, x, 0, NULL);
    node->outputs[0]->shape = require_sizes(b, shape);
    return node_finish(b, node);
}

struct value *ir_reshape(struct builder *b, struct value *x, const struct shape *shape)
{
    return reshaping(b, OP_RESHAPE, x, shape);
}

struct value *ir_broadcast(struct builder *b, struct value *x, const struct shape *shape)
{
    return reshaping(b, OP_BROADCAST, x, shape);
}

struct value *ir_squeeze(struct builder *b, struct value *x, unsigned axes)
{
    struct shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        if (axes >> i & 1)
            ir_require_equal(b, x->shape.dims[i], ir_dim(b, 1),
                             "cannot drop an axis of size {}, which is not {}");
        else
            shape_append(&shape, x->shape.dims[i]);
    }
    struct node *node = view_of(b, OP_RESHAPE, x, 0, NULL);
    node->outputs[0]->shape = shape;
    return shape.rank == x->shape.rank ? x : node_finish(b, node);
}

struct value *ir_unsqueeze(struct builder *b, struct value *x, unsigned axes)
{
    int rank = x->shape.rank + __builtin_popcount(axes);
    if (rank <= MAX_RANK && axes >> rank)
        throw_error(INGOT_BAD_MODEL, "a new axis is outside a result of rank %d", rank);
    struct shape shape = {0};
    for (int i = 0, kept = 0; i < rank; i++)
        shape_append(&shape, axes >> i & 1 || kept == x->shape.rank ? ir_dim(b, 1) : x->shape.dims[kept++]);
    return ir_reshape(b, x, &shape);
}

struct value *ir_permute(struct builder *b, struct value *x, const int *axes)
{
    struct node *node = view_of(b, OP_PERMUTE, x, 0, NULL);
    unsigned seen = 0;
    bool moves = false;
    for (int i = 0; i < x->shape.rank; i++) {
        require_axis(x, axes[i]);
        if (seen >> axes[i] & 1)
            throw_error(INGOT_BAD_MODEL, "a permutation names axis %d twice", axes[i]);
        seen |= 1U << axes[i];
        moves |= axes[i] != i;
        node->attributes.axes[i] = (int8_t)axes[i];
    }
    return moves ? node_finish(b, node) : x;
}

struct value *ir_slice(struct builder *b, struct value *x, int axis, const struct dim *start,
                       const struct dim *count, const struct dim *step)
{
    require_axis(x, axis);
    count = require_size(b, count, "a slice cannot have {} elements");
    // A step that is never taken may be huge.
    struct node *node =
        view_of(b, OP_SLICE, x, 2, (const struct dim *[]){start, count->high <= 1 ? ir_dim(b, 1) : step});
    if (count == x->shape.dims[axis] && dim_is(node->dims[0], 0) && dim_is(node->dims[1], 1))
        return x;
    node->attributes.axis = axis;
    node->outputs[0]->shape.dims[axis] = count;
    return node_finish(b, node);
}

struct value *ir_pad(struct builder *b, struct value *x, int axis, const struct dim *before,
                     const struct dim *after, struct value *fill)
{
    require_axis(x, axis);
    const struct dim *zero = ir_dim(b, 0);
    const struct dim *size = x->shape.dims[axis];
    const struct dim *total =
        require_size(b, dim_add(size, dim_add(before, after)), "padding leaves a size of {}");
    if (before->low < 0 || after->low < 0) {
        const struct dim *first = dim_max(dim_sub(zero, before), zero);
        const struct dim *kept = dim_max(dim_sub(dim_add(size, dim_min(after, zero)), first), zero);
        x = ir_slice(b, x, axis, first, kept, ir_dim(b, 1));
        before = dim_min(dim_max(before, zero), total);
    }
    if (dim_resolve(x->shape.dims[axis]) == dim_resolve(total) && dim_is(before, 0))
        return x;
    fill = ir_reshape(b, fill, &(struct shape){0});
    struct node *node = node_create(b, OP_PAD, 2, (struct value *[]){x, fill}, 1, &before, 1);
    node->attributes.axis = axis;
    node->outputs[0]->shape = x->shape;
    node->outputs[0]->shape.dims[axis] = total;
    return node_finish(b, node);
}

static struct value *concat_in_groups(struct builder *b, struct value *const *parts, int count, int axis)
{
    LIST(struct value *) groups = {0};
    for (int first = 0; first < count; first += MAX_PARTS)
        LIST_PUSH(b->module->arena, &groups,
                  ir_concat(b, parts + first, (int)min_int(count - first, MAX_PARTS), axis));
    return ir_concat(b, groups.items, groups.count, axis);
}

struct value *ir_concat(struct builder *b, struct value *const *parts, int count, int axis)
{
    if (count > MAX_PARTS)
        return concat_in_groups(b, parts, count, axis);
    if (count < 1)
        throw_error(INGOT_BAD_MODEL, "there is nothing to join");
    require_axis(parts[0], axis);
    struct node *node = node_create(b, OP_CONCAT, count, parts, 0, NULL, 1);
    node->attributes.axis = axis;
    // Exporters start a list with an empty tensor of any shape.
    node->input_count = 0;
    for (int i = 0; i < count; i++) {
        const struct shape *shape = &parts[i]->shape;
        if (shape->rank != parts[0]->shape.rank || !dim_is(shape->dims[axis], 0))
            node->inputs[node->input_count++] = parts[i];
    }
    if (node->input_count <= 1)
        return node->inputs[0];
    require_axis(node->inputs[0], axis);
    return node_finish(b, node);
}

struct value *ir_index(struct builder *b, struct value *data, const int *from, struct value *const *indices,
                       const struct shape *shape)
{
    struct value *inputs[1 + MAX_RANK] = {data};
    int count = 1;
    for (int i = 0; i < data->shape.rank; i++) {
        if (from[i] == FROM_INDEX) {
            inputs[count] = indices[count - 1];
            count++;
        }
    }
    struct node *node = node_create(b, OP_GATHER, count, inputs, 0, NULL, 1);
    for (int i = 0; i < data->shape.rank; i++)
        node->attributes.axes[i] = (int8_t)from[i];
    node->outputs[0]->shape = require_sizes(b, shape);
    return node_finish(b, node);
}

// One index that is known to be in range is a slice, which fuses better and needs no check.
static struct value *gather_as_slice(struct builder *b, struct value *data, struct value *indices, int axis)
{
    const struct dim *const *contents =
        shape_fixed_count(&indices->shape) == 1 ? ir_contents(b, indices) : NULL;
    if (!contents || !dim_is_constant(contents[0]) || !type_is_integer(indices->type))
        return NULL;
    const struct dim *size = dim_resolve(data->shape.dims[axis]);
    int64_t index = dim_value(contents[0]);
    if (index < -MAX_ELEMENTS || index > MAX_ELEMENTS)
        return NULL;
    const struct dim *inside = dim_less(ir_dim(b, index < 0 ? -index - 1 : index), size);
    if (dim_is(inside, 0))
        return NULL;
    ir_require(b, inside, "index {} is out of range for an axis of size {}", contents[0], size);
    return ir_slice(b, data, axis, index < 0 ? dim_plus(size, index) : contents[0], ir_dim(b, 1),
                    ir_dim(b, 1));
}

struct value *ir_gather(struct builder *b, struct value *data, struct value *indices, int axis)
{
    require_axis(data, axis);
    struct shape shape = {0};
    struct shape aligned = indices->shape;
    int from[MAX_RANK] = {0};
    for (int i = 0; i < data->shape.rank; i++) {
        from[i] = i == axis ? FROM_INDEX : shape.rank;
        if (i != axis)
            shape_append(&shape, data->shape.dims[i]);
        if (i > axis)
            shape_append(&aligned, ir_dim(b, 1));
        for (int j = 0; i == axis && j < indices->shape.rank; j++)
            shape_append(&shape, indices->shape.dims[j]);
    }
    struct value *slice = gather_as_slice(b, data, indices, axis);
    if (slice)
        return ir_reshape(b, slice, &shape);
    indices = ir_reshape(b, indices, &aligned);
    return ir_index(b, data, from, &indices, &shape);
}
