// Index arithmetic for views and layouts.
#include "compiler/ir/index.h"

#include "compiler/ir/node.h"

static const struct dim *zero_like(const struct dim *dim)
{
    return dim_constant(dim->pool, 0);
}

struct index index_of_variables(const struct shape *shape)
{
    struct index index = {0};
    for (int i = 0; i < shape->rank; i++)
        index.at[i] =
            dim_is(shape->dims[i], 1) ? zero_like(shape->dims[i]) : dim_variable(shape->dims[i], NULL);
    return index;
}

static void spread(const struct dim *offset, const struct shape *shape, int begin, int end,
                   struct index *index)
{
    int outermost = begin;
    while (outermost < end && dim_is(shape->dims[outermost], 1))
        index->at[outermost++] = zero_like(offset);
    for (int i = end - 1; i > outermost; i--) {
        index->at[i] = dim_mod(offset, shape->dims[i]);
        offset = dim_div(offset, shape->dims[i]);
    }
    if (outermost < end)
        index->at[outermost] = offset;
}

static const struct dim *collect(struct module *module, const struct index *index, const struct shape *shape,
                                 int begin, int end)
{
    const struct dim *offset = dim_constant(&module->dims, 0);
    const struct dim *stride = dim_constant(&module->dims, 1);
    for (int i = end - 1; i >= begin; i--) {
        offset = dim_add(offset, dim_mul(index->at[i], stride));
        stride = i > begin ? dim_mul(stride, shape->dims[i]) : stride;
    }
    return dim_recombine(offset);
}

struct index index_at_offset(const struct dim *offset, const struct shape *shape)
{
    struct index index = {0};
    spread(offset, shape, 0, shape->rank, &index);
    return index;
}

const struct dim *index_offset(struct module *module, const struct index *index, const struct shape *shape)
{
    return collect(module, index, shape, 0, shape->rank);
}

// Extends the two runs of axes that start at *i and *j until they hold equally many elements, or to the end.
static void match_axes(const struct shape *from, int *i, const struct shape *to, int *j)
{
    const struct dim *left = from->dims[(*i)++];
    const struct dim *right = to->dims[(*j)++];
    while (left != right && (*i < from->rank || *j < to->rank)) {
        bool left_is_short = dim_is_constant(left) && dim_is_constant(right)
                                 ? dim_value(left) < dim_value(right)
                                 : dim_exact_div(right, left) != NULL;
        if (*j == to->rank || (*i < from->rank && left_is_short))
            left = dim_mul(left, from->dims[(*i)++]);
        else
            right = dim_mul(right, to->dims[(*j)++]);
    }
}

struct index index_reshape(struct module *module, const struct index *index, const struct shape *from,
                           const struct shape *to)
{
    struct index result = {0};
    for (int i = 0, j = 0; j < to->rank;) {
        if (i == from->rank || dim_is(to->dims[j], 1)) {
            result.at[j++] = dim_constant(&module->dims, 0);
        } else if (dim_is(from->dims[i], 1)) {
            i++;
        } else {
            int first_from = i;
            int first_to = j;
            match_axes(from, &i, to, &j);
            spread(collect(module, index, from, first_from, i), to, first_to, j, &result);
        }
    }
    return result;
}

struct index index_unbroadcast(const struct index *index, const struct shape *from,
                               const struct shape *operand)
{
    struct index result = {0};
    int skipped = from->rank - operand->rank;
    for (int i = 0; i < operand->rank; i++) {
        const struct dim *size = operand->dims[i];
        result.at[i] = index->at[skipped + i];
        // A size that may be 1 gives a stride of 0 or 1 at run time.
        if (size != from->dims[skipped + i])
            result.at[i] = dim_mul(result.at[i], dim_less(dim_constant(size->pool, 1), size));
    }
    return result;
}

struct index index_into_input(struct module *module, const struct node *view, const struct index *index)
{
    const struct shape *input = &view->inputs[0]->shape;
    const struct shape *output = &view->outputs[0]->shape;
    struct index result = *index;
    switch (view->op) {
    case OP_RESHAPE:
        return index_reshape(module, index, output, input);
    case OP_BROADCAST:
        return index_unbroadcast(index, output, input);
    case OP_PERMUTE:
        for (int i = 0; i < output->rank; i++)
            result.at[view->attributes.axes[i]] = index->at[i];
        return result;
    default:
        result.at[view->attributes.axis] =
            dim_add(view->dims[0], dim_mul(index->at[view->attributes.axis], view->dims[1]));
        return result;
    }
}

struct index index_into_output(struct module *module, const struct node *view, const struct index *index)
{
    const struct shape *output = &view->outputs[0]->shape;
    if (view->op == OP_RESHAPE)
        return index_reshape(module, index, &view->inputs[0]->shape, output);
    struct index result = {0};
    for (int i = 0; i < output->rank; i++)
        result.at[i] = index->at[view->attributes.axes[i]];
    return result;
}

const struct dim *index_address(struct module *module, const struct value *value, const struct index *index)
{
    struct index at = *index;
    for (; value->home; value = value->home)
        at.at[1] = dim_plus(at.at[1], value->home_channel);
    struct shape shape = {.rank = value->shape.rank};
    struct index ordered = {0};
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = value->shape.dims[value_axis(value, i)];
        ordered.at[i] = at.at[value_axis(value, i)];
    }
    return index_offset(module, &ordered, &shape);
}

bool value_is_read_through(const struct value *value)
{
    return !value->stored && value->producer && node_is_strided_view(value->producer);
}

struct value *value_base(struct value *value)
{
    for (int i = 0; i < MAX_VIEW_CHAIN && value_is_read_through(value); i++)
        value = value->producer->inputs[0];
    return value;
}

void store_base(struct value *value, const char *why)
{
    struct value *base = value_base(value);
    if (base->producer && !base->stored)
        base->stored = why;
}

bool value_is_large_broadcast(struct value *view, int64_t count)
{
    return count > SMALL_CONSTANT && count > shape_fixed_count(&value_base(view)->shape);
}

bool value_as_strided(struct module *module, struct value *value, const struct shape *shape,
                      struct strided *view)
{
    struct index variables = index_of_variables(shape);
    struct index index = index_unbroadcast(&variables, shape, &value->shape);
    for (; value_is_read_through(value); value = value->producer->inputs[0])
        index = index_into_input(module, value->producer, &index);
    view->base = value;
    view->offset = index_address(module, value, &index);
    for (int i = 0; i < shape->rank; i++) {
        const struct atom *variable = dim_as_atom(variables.at[i]);
        view->strides[i] = variables.at[i];
        if (variable)
            dim_split(view->offset, variable, &view->strides[i], &view->offset);
        if (view->strides[i]->varies)
            return false;
    }
    return !view->offset->varies;
}

bool strided_is_dense(struct module *module, const struct strided *view, const struct shape *shape)
{
    const struct dim *stride = dim_constant(&module->dims, 1);
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (!dim_is(shape->dims[i], 1) && view->strides[i] != stride)
            return false;
        stride = dim_mul(stride, shape->dims[i]);
    }
    return true;
}
