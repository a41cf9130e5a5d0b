// Operators that rearrange or repeat a tensor's elements.
#include "compiler/onnx/formulas.h"

// Whether a size owes nothing to the input, so that its being 0 does not come of the input's being empty.
static bool is_foreign(const struct dim *size, const struct dim *count)
{
    const struct atom *atom = dim_as_atom(dim_resolve(size));
    return count->low > 0 || (atom && atom->kind == ATOM_SYMBOL && !dim_contains(count, atom));
}

// Whether a 0 in a size makes the other one 0 too, as it does a multiple.
static bool empties(const struct dim *size, const struct dim *other)
{
    return size->term_count == 1 && dim_exact_div(other, dim_over(size, size->terms[0].coefficient));
}

// Whether an entry is computed from sizes. Otherwise it is known, or comes from data and may be -1.
static bool is_computed(const struct dim *entry)
{
    return !dim_is_constant(entry) && (!entry->late || entry->low >= 0);
}

static const struct dim *reshape_entry(struct lowering *op, const struct dim *entry, int axis)
{
    struct builder *b = op->builder;
    const struct shape *old = &input(op, 0)->shape;
    bool copies = !attr_int(op, "allowzero", 0);
    if (is_computed(entry))
        return as_size(b, entry);
    ir_require(b, dim_less(ir_dim(b, -2), entry), "the new shape holds {}", entry, NULL);
    if (copies && axis < old->rank)
        return dim_add(entry, dim_mul(dim_equal(entry, ir_dim(b, 0)), old->dims[axis]));
    if (copies && dim_is(entry, 0))
        invalid("the new shape copies axis %d, but the input has only %d axes", axis, old->rank);
    return entry;
}

// A computed 0 copies the input's size too, unless only the 0 itself can fit an empty input. Exporters
// compute most shapes from the input's own sizes, and a condition in those would spread to every later size.
// So they are assumed not to copy.
static void copy_for_zeros(struct lowering *op, struct shape *shape, unsigned axes, struct shape old)
{
    struct builder *b = op->builder;
    shape_resolve(shape);
    shape_resolve(&old);
    const struct dim *zero = ir_dim(b, 0), *count = shape_count(b->module, &old);
    const struct dim *stays_empty = zero, *infers = zero;
    for (int i = 0; i < shape->rank; i++) {
        const struct dim *is_zero = dim_equal(shape->dims[i], zero);
        if (axes >> i & 1 && empties(shape->dims[i], old.dims[i]))
            axes &= ~(1U << i);
        stays_empty =
            dim_max(stays_empty, axes >> i & 1 ? dim_min(is_zero, dim_equal(old.dims[i], zero)) : is_zero);
        infers = dim_max(infers, dim_less(shape->dims[i], zero));
    }
    for (int i = 0; i < shape->rank; i++) {
        const struct dim *size = shape->dims[i];
        if (!(axes >> i & 1))
            continue;
        const struct dim *fits = dim_select(infers, dim_not(stays_empty), stays_empty);
        fits = empties(size, count) ? fits : dim_max(fits, dim_less(zero, count));
        const struct dim *copies = dim_min(dim_equal(size, zero), dim_min(fits, dim_less(zero, old.dims[i])));
        if (is_foreign(size, count) ||
            !assume_unless_zero(op, size, dim_not(copies),
                                "a computed 0 in its shape copies a size only if the dims are fixed"))
            shape->dims[i] = dim_add(size, dim_mul(copies, old.dims[i]));
    }
}

static void lower_reshape(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct dims entries =
        op->opset < 5 ? dims_of_ints(op, attr_ints(op, "shape")) : dims_of(op, input(op, 1));
    struct shape shape = {0};
    unsigned computed = 0;
    for (int i = 0; i < entries.count; i++) {
        shape_append(&shape, reshape_entry(op, entries.items[i], i));
        computed |= (unsigned)(i < x->shape.rank && is_computed(entries.items[i])) << i;
    }
    if (computed && !attr_int(op, "allowzero", 0))
        copy_for_zeros(op, &shape, computed, x->shape);

    const struct dim *known = ir_dim(b, 1);
    int open_count = 0;
    for (int i = 0; i < shape.rank; i++) {
        const struct dim *entry = shape.dims[i];
        known = dim_mul(known, entry->low >= 0 ? entry : dim_max(entry, dim_times(entry, -1)));
        open_count += dim_is(entry, -1);
    }
    if (open_count > 1)
        invalid("the new shape %s holds -1 more than once", shape_text(b->module, &shape));

    const struct dim *total = shape_count(b->module, &x->shape);
    const struct dim *rest = dim_is(known, 0) ? NULL : dim_exact_div(total, known);
    rest = rest ? rest : dim_div(total, known);
    for (int i = 0; i < shape.rank; i++) {
        const struct dim *entry = shape.dims[i];
        if (dim_is(entry, -1))
            shape.dims[i] = rest;
        else if (entry->low < 0)
            shape.dims[i] = dim_max(entry, dim_mul(dim_less(entry, ir_dim(b, 0)), rest));
    }
    set_output(op, 0, ir_reshape(b, x, &shape));
}

static void lower_flatten(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    int rank = x->shape.rank;
    int64_t given = attr_int(op, "axis", 1);
    int axis = given == rank ? rank : axis_index(given, rank);
    struct shape shape = {
        2, {count_over(b, x, axes_between(0, axis)), count_over(b, x, axes_between(axis, rank))}};
    set_output(op, 0, ir_reshape(b, x, &shape));
}

static void lower_squeeze(struct lowering *op)
{
    struct value *x = input(op, 0);
    struct ints listed = static_axes(op, "axes", 1);
    unsigned axes = axis_set(listed, x->shape.rank);
    for (int i = 0; i < x->shape.rank && listed.count == 0; i++)
        if (x->shape.dims[i]->low <= 1 && size_is_one(op, x->shape.dims[i], "which axes have size 1"))
            axes |= 1U << i;
    set_output(op, 0, ir_squeeze(op->builder, x, axes));
}

static void lower_unsqueeze(struct lowering *op)
{
    struct value *x = input(op, 0);
    if (!optional_input(op, 1) && !attr_any(op, "axes"))
        invalid("its axes are required, but are missing");
    struct ints axes = static_axes(op, "axes", 1);
    set_output(op, 0, ir_unsqueeze(op->builder, x, axis_set(axes, x->shape.rank + axes.count)));
}

static void lower_transpose(struct lowering *op)
{
    struct value *x = input(op, 0);
    int rank = x->shape.rank;
    struct ints order = attr_ints(op, "perm");
    if (order.count && order.count != rank)
        invalid("expected %d axes in attribute 'perm', but found %d", rank, order.count);
    axis_set(order, rank);
    int axes[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        axes[i] = order.count ? axis_index(order.items[i], rank) : rank - 1 - i;
    set_output(op, 0, ir_permute(op->builder, x, axes));
}

static void lower_expand(struct lowering *op)
{
    struct value *x = input(op, 0);
    struct shape given = shape_from(op, input(op, 1));
    struct shape shape = ir_broadcast_shapes(op->builder, &x->shape, &given);
    set_output(op, 0, ir_broadcast(op->builder, x, &shape));
}

static struct value *repeat_along(struct builder *b, struct value *x, int axis, const struct dim *repeats)
{
    struct shape result = x->shape;
    result.dims[axis] = dim_mul(result.dims[axis], repeats);
    if (dim_is(x->shape.dims[axis], 1))
        return ir_broadcast(b, x, &result);
    x = ir_unsqueeze(b, x, 1U << axis);
    struct shape repeated = x->shape;
    repeated.dims[axis] = repeats;
    return ir_reshape(b, ir_broadcast(b, x, &repeated), &result);
}

static void lower_tile(struct lowering *op)
{
    struct value *x = input(op, 0);
    struct shape repeats = shape_from(op, list_of_length(op, input(op, 1), x->shape.rank));
    if (repeats.rank != x->shape.rank)
        invalid("expected %d repeats, but found %d", x->shape.rank, repeats.rank);
    for (int axis = 0; axis < repeats.rank; axis++)
        if (!dim_is(repeats.dims[axis], 1))
            x = repeat_along(op->builder, x, axis, repeats.dims[axis]);
    set_output(op, 0, x);
}

static void lower_depth_to_space(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 4, 4);
    const struct dim *const *dims = x->shape.dims;
    const struct dim *block = ir_dim(b, attr_count(op, "blocksize", 0));
    const struct dim *channels = divided(b, dims[1], dim_mul(block, block));
    struct shape result = {4, {dims[0], channels, dim_mul(dims[2], block), dim_mul(dims[3], block)}};
    if (attr_choice(op, "mode", "DCR|CRD") == 0) {
        x = ir_reshape(b, x, &(struct shape){6, {dims[0], block, block, channels, dims[2], dims[3]}});
        x = ir_permute(b, x, (int[]){0, 3, 4, 1, 5, 2});
    } else {
        x = ir_reshape(b, x, &(struct shape){6, {dims[0], channels, block, block, dims[2], dims[3]}});
        x = ir_permute(b, x, (int[]){0, 1, 4, 2, 5, 3});
    }
    set_output(op, 0, ir_reshape(b, x, &result));
}

static void lower_space_to_depth(struct lowering *op)
{
    static const int orders[][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 4, 4);
    const struct dim *const *dims = x->shape.dims;
    const struct dim *block = ir_dim(b, attr_count(op, "blocksize", 0));
    const struct dim *height = divided(b, dims[2], block);
    const struct dim *width = divided(b, dims[3], block);
    struct shape result = {4, {dims[0], dim_mul(dims[1], dim_mul(block, block)), height, width}};
    x = ir_reshape(b, x, &(struct shape){6, {dims[0], dims[1], height, block, width, block}});
    x = ir_permute(b, x, orders[attr_choice(op, "mode", "DCR|CRD")]);
    set_output(op, 0, ir_reshape(b, x, &result));
}

static const struct operator_row operators[] = {
    {STANDARD, "DepthToSpace", 1, NEWEST, lower_depth_to_space, 0},
    {STANDARD, "Expand", 8, NEWEST, lower_expand, 0},
    {STANDARD, "Flatten", 1, NEWEST, lower_flatten, 0},
    {STANDARD, "Reshape", 1, NEWEST, lower_reshape, 0},
    {STANDARD, "SpaceToDepth", 1, NEWEST, lower_space_to_depth, 0},
    {STANDARD, "Squeeze", 1, NEWEST, lower_squeeze, 0},
    {STANDARD, "Tile", 6, NEWEST, lower_tile, 0},
    {STANDARD, "Transpose", 1, NEWEST, lower_transpose, 0},
    {STANDARD, "Unsqueeze", 1, NEWEST, lower_unsqueeze, 0},
};
FAMILY(reshape, operators);
