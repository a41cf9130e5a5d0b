// Operators that write at positions given by a tensor.
#include <inttypes.h>

#include "compiler/onnx/builtin.h"

enum { REDUCTION_MEAN = COMBINE_MIN + 1 };

static ingot_type combining_type(ingot_type type)
{
    if (type_is_float(type))
        return type_bits(type) < 16 ? INGOT_FLOAT32 : type;
    return type == INGOT_UINT64 ? type : INGOT_INT64;
}

struct value *scatter(struct builder *b, struct value *data, struct value *indices, struct value *updates,
                      struct scattering how)
{
    if (updates->type != data->type)
        invalid("cannot write %s into a tensor of %s", type_name(updates->type), type_name(data->type));
    ingot_type type = how.combination == COMBINE_NONE ? data->type : combining_type(data->type);
    struct builtin_request call = {
        &scatter_kernel,
        {ir_cast(b, data, type), as_indices(b, indices, "its indices"), ir_cast(b, updates, type)},
        {type},
        {data->shape},
        PARAMETERS(how)};
    return ir_cast(b, call_builtin(b, &call)[0], data->type);
}

// The data counts as one of the terms.
static struct value *scatter_mean(struct builder *b, struct value *data, struct value *indices,
                                  struct value *updates, int axis)
{
    struct scattering how = {COMBINE_ADD, axis, true};
    bool is_float = type_is_float(data->type);
    ingot_type type = is_float ? INGOT_FLOAT64 : combining_type(data->type);
    struct value *sums = scatter(b, ir_cast(b, data, type), indices, ir_cast(b, updates, type), how);
    struct value *one = ir_number(b, type, 1);
    struct value *counts =
        scatter(b, ir_broadcast(b, one, &data->shape), indices, ir_broadcast(b, one, &updates->shape), how);
    return ir_cast(b, ir_binary(b, is_float ? OP_DIV : OP_FLOOR_DIV, sums, counts), data->type);
}

static void set_scattered(struct lowering *op, int axis)
{
    struct builder *b = op->builder;
    int reduction = attr_choice(op, "reduction", "none|add|mul|max|min|mean");
    struct value *data = input(op, 0);
    set_output(op, 0,
               reduction == REDUCTION_MEAN ? scatter_mean(b, data, input(op, 1), input(op, 2), axis)
                                           : scatter(b, data, input(op, 1), input(op, 2),
                                                     (struct scattering){reduction, axis, true}));
}

static void lower_scatter_elements(struct lowering *op)
{
    struct builder *b = op->builder;
    const struct shape *data = &input(op, 0)->shape;
    const struct shape *indices = &input_of_rank(op, 1, data->rank, data->rank)->shape;
    int axis = axis_index(attr_int(op, "axis", 0), data->rank);
    with_shape(b, input(op, 2), indices, "its updates");
    for (int i = 0; i < data->rank; i++)
        if (i != axis)
            ir_require(b, dim_less_equal(indices->dims[i], data->dims[i]),
                       "the indices have the size {} along an axis where the data has {}", indices->dims[i],
                       data->dims[i]);
    set_scattered(op, axis);
}

static void lower_scatter_nd(struct lowering *op)
{
    const struct shape *data = &input(op, 0)->shape;
    struct shape updates = input_of_rank(op, 1, 1, MAX_RANK)->shape;
    int64_t length = static_size(op, updates.dims[--updates.rank], "the length of an index tuple");
    if (length > data->rank)
        invalid("tuples of %" PRId64 " indices do not fit data with %d axes", length, data->rank);
    for (int i = (int)length; i < data->rank; i++)
        shape_append(&updates, data->dims[i]);
    with_shape(op->builder, input(op, 2), &updates, "its updates");
    set_scattered(op, BY_TUPLES);
}

// As ScatterND, with a tuple for each run of elements that the axis separates.
static void lower_tensor_scatter(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *cache = input(op, 0);
    struct value *update = input_of_rank(op, 1, cache->shape.rank, cache->shape.rank);
    int axis = axis_index(attr_int(op, "axis", -2), cache->shape.rank);
    if (axis == 0)
        invalid("its axis cannot be the batch axis");
    struct shape shape = cache->shape;
    shape.dims[axis] = update->shape.dims[axis];
    with_shape(b, update, &shape, "its update");
    shape.rank = axis + 1;
    shape_append(&shape, ir_dim(b, 1));

    struct value *parts[MAX_RANK];
    for (int i = 0; i <= axis; i++)
        parts[i] = positions(b, shape.dims[i], i, shape.rank);
    if (optional_input(op, 2)) {
        struct value *starts = with_shape(b, as_indices(b, input(op, 2), "its write indices"),
                                          &(struct shape){1, {shape.dims[0]}}, "its write indices");
        parts[axis] = ir_add(b, parts[axis], along_axis(b, starts, 0, shape.rank));
    }
    if (attr_choice(op, "mode", "linear|circular"))
        parts[axis] = ir_binary(b, OP_MOD, parts[axis], ir_dim_scalar(b, cache->shape.dims[axis]));
    for (int i = 0; i <= axis; i++)
        parts[i] = ir_broadcast(b, parts[i], &shape);
    struct value *tuples = ir_concat(b, parts, axis + 1, axis + 1);
    set_output(op, 0, scatter(b, cache, tuples, update, (struct scattering){COMBINE_NONE, BY_TUPLES, false}));
}

static struct shape unpooled_shape(struct lowering *op, struct shape shape)
{
    if (attr_ints(op, "kernel_shape").count == 0)
        invalid("attribute 'kernel_shape' is required, but is missing");
    int axes = shape.rank - 2;
    int64_t kernel[MAX_RANK], strides[MAX_RANK], pads[2 * MAX_RANK];
    attr_list(op, "kernel_shape", axes, 1, kernel);
    attr_list(op, "strides", axes, 1, strides);
    attr_list(op, "pads", 2 * axes, 0, pads);
    for (int i = 0; i < axes; i++) {
        const struct dim *last_start = dim_times(dim_plus(shape.dims[2 + i], -1), strides[i]);
        shape.dims[2 + i] = as_size(op->builder, dim_plus(last_start, kernel[i] - pads[i] - pads[axes + i]));
    }
    return shape;
}

static void lower_max_unpool(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 3, MAX_RANK);
    struct value *places = with_shape(b, input(op, 1), &x->shape, "its indices");
    struct shape shape = optional_input(op, 2)
                             ? shape_from(op, list_of_length(op, input(op, 2), x->shape.rank))
                             : unpooled_shape(op, x->shape);
    if (shape.rank != x->shape.rank)
        invalid("expected %d sizes in its output shape, but found %d", x->shape.rank, shape.rank);
    struct value *y = zeros_of(b, x->type, &(struct shape){1, {shape_count(b->module, &shape)}});
    y = scatter(b, y, flattened(b, places), flattened(b, x), (struct scattering){COMBINE_NONE, 0, false});
    set_output(op, 0, ir_reshape(b, y, &shape));
}

static const struct operator_row operators[] = {
    {STANDARD, "MaxUnpool", 9, NEWEST, lower_max_unpool, 0},
    {STANDARD, "Scatter", 9, NEWEST, lower_scatter_elements, 0},
    {STANDARD, "ScatterElements", 11, NEWEST, lower_scatter_elements, 0},
    {STANDARD, "ScatterND", 11, NEWEST, lower_scatter_nd, 0},
    {STANDARD, "TensorScatter", 24, NEWEST, lower_tensor_scatter, 0},
};
FAMILY(scatter, operators);
