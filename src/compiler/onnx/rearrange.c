// Views that split, merge and move axes.
#include "compiler/onnx/rearrange.h"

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
