// Operators that read at positions given by a tensor.
#include <inttypes.h>

#include "compiler/onnx/formulas.h"

static void lower_gather(struct lowering *op)
{
    struct value *data = input(op, 0);
    int axis = axis_index(attr_int(op, "axis", 0), data->shape.rank);
    set_output(op, 0, ir_gather(op->builder, data, input(op, 1), axis));
}

static struct value *gather_along(struct builder *b, struct value *data, struct value *indices, int axis,
                                  const struct shape *shape)
{
    int from[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++)
        from[i] = i == axis ? FROM_INDEX : i;
    return ir_index(b, data, from, &indices, shape);
}

static void lower_gather_elements(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *data = input(op, 0);
    int rank = data->shape.rank;
    struct value *indices = input_of_rank(op, 1, rank, rank);
    int axis = axis_index(attr_int(op, "axis", 0), rank);
    for (int i = 0; i < rank; i++) {
        const struct dim *size = indices->shape.dims[i];
        if (i == axis || size == data->shape.dims[i])
            continue;
        ir_require(b, dim_less_equal(size, data->shape.dims[i]),
                   "the indices have the size {} along an axis where the data has {}", size,
                   data->shape.dims[i]);
        data = first_along(b, data, i, size);
    }
    set_output(op, 0, gather_along(b, data, indices, axis, &indices->shape));
}

static void lower_gather_nd(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *data = input_of_rank(op, 0, 1, MAX_RANK);
    struct value *tuples = input_of_rank(op, 1, 1, MAX_RANK);
    int last = tuples->shape.rank - 1;
    int64_t batch = attr_int(op, "batch_dims", 0);
    int64_t length = static_size(op, tuples->shape.dims[last], "the length of an index tuple");
    if (batch < 0 || batch > last || length < 1 || length > data->shape.rank - batch)
        invalid("indices of shape %s with %" PRId64 " batch axes do not fit data of shape %s",
                shape_text(b->module, &tuples->shape), batch, shape_text(b->module, &data->shape));

    struct shape shape = tuples->shape;
    struct shape index_shape = tuples->shape;
    shape.rank = index_shape.rank = last;
    int from[MAX_RANK] = {0};
    for (int i = 0; i < data->shape.rank; i++) {
        if (i < batch) {
            ir_require_equal(b, data->shape.dims[i], shape.dims[i],
                             "the batch axes differ in size: {} and {}");
            from[i] = i;
        } else if (i < batch + length) {
            from[i] = FROM_INDEX;
        } else {
            from[i] = shape.rank;
            shape_append(&shape, data->shape.dims[i]);
            shape_append(&index_shape, ir_dim(b, 1));
        }
    }
    struct value *indices[MAX_RANK];
    for (int i = 0; i < length; i++)
        indices[i] = ir_reshape(b, slice_from(b, tuples, last, ir_dim(b, i), ir_dim(b, 1)), &index_shape);
    set_output(op, 0, ir_index(b, data, from, indices, &shape));
}

static void lower_reverse_sequence(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, MAX_RANK);
    int rank = x->shape.rank;
    int batch = axis_index(attr_int(op, "batch_axis", 1), rank);
    int time = axis_index(attr_int(op, "time_axis", 0), rank);
    if (batch == time)
        invalid("axis %d is both its batch axis and its time axis", time);
    struct value *lengths = along_axis(b, input(op, 1), batch, rank);
    ir_require_equal(b, lengths->shape.dims[batch], x->shape.dims[batch],
                     "there are {} lengths for {} sequences");
    struct value *at = positions(b, x->shape.dims[time], time, rank);
    struct value *mirrored = ir_sub(b, plus(b, lengths, -1), at);
    set_output(op, 0,
               gather_along(b, x, ir_select(b, ir_less(b, at, lengths), mirrored, at), time, &x->shape));
}

static const struct operator_row operators[] = {
    {STANDARD, "Gather", 1, NEWEST, lower_gather, 0},
    {STANDARD, "GatherElements", 11, NEWEST, lower_gather_elements, 0},
    {STANDARD, "GatherND", 11, NEWEST, lower_gather_nd, 0},
    {STANDARD, "ReverseSequence", 10, NEWEST, lower_reverse_sequence, 0},
};
FAMILY(gather, operators);
