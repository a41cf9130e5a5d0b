// Views that lowerings share.
#include "compiler/onnx/formulas.h"

struct value *along_axis(struct builder *b, struct value *vector, int axis, int rank)
{
    if (vector->shape.rank != 1)
        invalid("expected a vector, but found the shape %s", shape_text(b->module, &vector->shape));
    struct shape shape = {0};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, i == axis ? vector->shape.dims[0] : ir_dim(b, 1));
    return ir_reshape(b, vector, &shape);
}

struct value *positions(struct builder *b, const struct dim *count, int axis, int rank)
{
    return along_axis(b, ir_iota(b, count), axis, rank);
}

struct value *within_shape(struct builder *b, struct value *x, const struct shape *shape)
{
    int skipped = shape->rank - x->shape.rank;
    if (skipped < 0)
        invalid("the shape %s does not broadcast to %s", shape_text(b->module, &x->shape),
                shape_text(b->module, shape));
    struct shape target = x->shape;
    for (int i = 0; i < target.rank; i++) {
        const struct dim *wanted = shape->dims[skipped + i];
        target.dims[i] = dim_resolve(target.dims[i]);
        if (dim_is_constant(target.dims[i]) && !dim_is(target.dims[i], 1))
            ir_require_equal(b, target.dims[i], wanted, "a size of {} does not broadcast to {}");
        else if (!dim_is_constant(target.dims[i]))
            target.dims[i] = wanted;
    }
    return shape_equal(&target, &x->shape) ? x : ir_broadcast(b, x, &target);
}

struct value *swap_axes(struct builder *b, struct value *x, int first, int second)
{
    int axes[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++)
        axes[i] = i;
    axes[first] = second;
    axes[second] = first;
    return ir_permute(b, x, axes);
}

struct value *slice_from(struct builder *b, struct value *x, int axis, const struct dim *start,
                         const struct dim *count)
{
    return ir_slice(b, x, axis, start, count, ir_dim(b, 1));
}

struct value *first_along(struct builder *b, struct value *x, int axis, const struct dim *count)
{
    return slice_from(b, x, axis, ir_dim(b, 0), count);
}

struct value *pad_to(struct builder *b, struct value *x, int axis, const struct dim *size)
{
    return ir_pad(b, x, axis, ir_dim(b, 0), dim_sub(size, x->shape.dims[axis]), number_like(b, x, 0));
}

struct value *zeros_of(struct builder *b, ingot_type type, const struct shape *shape)
{
    return ir_broadcast(b, ir_number(b, type, 0), shape);
}

struct value *reversed(struct builder *b, struct value *x, int axis)
{
    const struct dim *size = x->shape.dims[axis];
    return ir_slice(b, x, axis, dim_plus(size, -1), size, ir_dim(b, -1));
}

struct value *flattened(struct builder *b, struct value *x)
{
    return ir_reshape(b, x, &(struct shape){1, {shape_count(b->module, &x->shape)}});
}

struct value **split_into(struct builder *b, struct value *x, int axis, struct dims sizes,
                          const char *message)
{
    const struct dim *total = ir_dim(b, 0);
    for (int i = 0; i < sizes.count; i++)
        total = dim_add(total, as_size(b, sizes.items[i]));
    ir_require(b, dim_equal(total, x->shape.dims[axis]), message, total, x->shape.dims[axis]);
    struct value **parts = NEW_ARRAY(b->module->arena, struct value *, sizes.count);
    const struct dim *start = ir_dim(b, 0);
    for (int i = 0; i < sizes.count; i++) {
        const struct dim *size = as_size(b, sizes.items[i]);
        parts[i] = slice_from(b, x, axis, start, size);
        start = dim_add(start, size);
    }
    return parts;
}

const struct dim *divided(struct builder *b, const struct dim *size, const struct dim *parts)
{
    size = dim_resolve(size);
    parts = dim_resolve(parts);
    if (size == parts)
        return ir_dim(b, 1);
    const struct dim *quotient = dim_div(size, parts);
    ir_require(b, dim_equal(dim_mul(quotient, parts), size), "a size of {} is not a multiple of {}", size,
               parts);
    return quotient;
}

struct value *split_axis(struct builder *b, struct value *x, int axis, const struct dim *outer,
                         const struct dim *inner)
{
    struct shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        if (i == axis)
            shape_append(&shape, outer);
        shape_append(&shape, i == axis ? inner : x->shape.dims[i]);
    }
    return ir_reshape(b, x, &shape);
}

struct value *merge_axes(struct builder *b, struct value *x, int axis)
{
    struct shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        if (i == axis + 1)
            shape.dims[axis] = dim_mul(shape.dims[axis], x->shape.dims[i]);
        else
            shape_append(&shape, x->shape.dims[i]);
    }
    return ir_reshape(b, x, &shape);
}

struct value *move_axis(struct builder *b, struct value *x, int from, int to)
{
    int axes[MAX_RANK] = {0};
    for (int i = 0, next = 0; i < x->shape.rank; i++) {
        next += next == from;
        axes[i] = i == to ? from : next++;
    }
    return ir_permute(b, x, axes);
}

struct value *entry_along(struct builder *b, struct value *x, int axis, int index)
{
    return ir_squeeze(b, slice_from(b, x, axis, ir_dim(b, index), ir_dim(b, 1)), 1U << axis);
}

struct value *repeat_elements(struct builder *b, struct value *x, int axis, int64_t count)
{
    if (count == 1)
        return x;
    x = ir_unsqueeze(b, x, 2U << axis);
    struct shape shape = x->shape;
    shape.dims[axis + 1] = ir_dim(b, count);
    return merge_axes(b, ir_broadcast(b, x, &shape), axis);
}
