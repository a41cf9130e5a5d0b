// Operators that pick elements by their values, so that most have a size that depends on the data.
#include <math.h>

#include "compiler/onnx/builtin.h"

// Whether a top-k is faster with a row in each lane of a vector. Otherwise a row is scanned by itself, which
// pays once it is long enough for most of its elements to be skipped, and lies together in memory.
static bool suits_lanes(struct builder *b, struct value *x, int axis, const struct dim *k)
{
    enum { LEAST_ROWS = 8, SHORT_ROW = 512 };
    const struct dim *length = x->shape.dims[axis];
    bool lies_together = dim_nominal(count_over(b, x, axes_between(axis + 1, x->shape.rank))) == 1;
    return x->type == INGOT_FLOAT32 && k->low >= 1 && k->high <= MOST_FEW && length->high <= INT32_MAX &&
           dim_nominal(count_over(b, x, ~(1U << axis))) >= LEAST_ROWS &&
           (!lies_together || length->high <= SHORT_ROW);
}

static void lower_top_k(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    if (x->type == INGOT_STRING)
        invalid("expected numbers, but found strings");
    int axis = axis_index(attr_int(op, "axis", -1), x->shape.rank);
    const struct dim *k =
        as_size(b, op->opset < 10 ? ir_dim(b, attr_required_int(op, "k")) : dim_of(op, input(op, 1)));
    ir_require(b, dim_less_equal(k, x->shape.dims[axis]), "cannot take {} elements from an axis of size {}",
               k, x->shape.dims[axis]);
    bool in_lanes = suits_lanes(b, x, axis, k);
    int place = in_lanes ? 0 : x->shape.rank - 1;
    x = move_axis(b, x, axis, place);
    struct shape shape = x->shape;
    shape.dims[place] = k;
    bool largest = attr_int(op, "largest", 1);
    struct builtin_request call = {in_lanes ? &few_best_kernel : &top_k_kernel,
                                   {x},
                                   {x->type, INGOT_INT64},
                                   {shape, shape},
                                   PARAMETERS(largest)};
    struct value *const *results = call_builtin(b, &call);
    for (int i = 0; i < 2; i++)
        set_output(op, i, move_axis(b, results[i], place, axis));
}

// [rank, count]
static struct value *true_places(struct builder *b, struct value *x)
{
    struct value *mask = ir_cast(b, x, INGOT_BOOL);
    const struct dim *size = shape_count(b->module, &x->shape);
    struct value *ones = ir_cast(b, flattened(b, mask), size->high <= INT32_MAX ? INGOT_INT32 : INGOT_INT64);
    struct shape shape = {2,
                          {ir_dim(b, x->shape.rank), bind_count(b, ir_reduce(b, REDUCE_SUM, ones, 1), size)}};
    if (x->shape.rank == 0)
        return zeros_of(b, INGOT_INT64, &shape);
    return call_builtin(
        b, &(struct builtin_request){.kernel = &non_zero_kernel, {mask}, {INGOT_INT64}, {shape}})[0];
}

static void lower_non_zero(struct lowering *op)
{
    set_output(op, 0, true_places(op->builder, input(op, 0)));
}

static void lower_compress(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = attr_any(op, "axis") ? input(op, 0) : flattened(b, input(op, 0));
    struct value *places = ir_squeeze(b, true_places(b, input_of_rank(op, 1, 1, 1)), 1);
    set_output(op, 0, ir_gather(b, x, places, axis_index(attr_int(op, "axis", 0), x->shape.rank)));
}

// A matrix with a row for each position on the axis.
static struct value *rows_along(struct builder *b, struct value *x, int axis)
{
    struct shape matrix = {2, {x->shape.dims[axis], count_over(b, x, ~(1U << axis))}};
    return ir_reshape(b, move_axis(b, x, axis, 0), &matrix);
}

enum { WITH_FIRSTS, WITHOUT_FIRSTS }; // ONNX Runtime's own lacks that output, and never sorts

static void lower_unique(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = attr_any(op, "axis") ? input(op, 0) : flattened(b, input(op, 0));
    int axis = axis_index(attr_int(op, "axis", 0), x->shape.rank);
    struct shape each = {1, {x->shape.dims[axis]}};
    bool has_firsts = op->variant == WITH_FIRSTS, sorted = attr_int(op, "sorted", has_firsts);
    struct builtin_request call = {&unique_kernel,
                                   {rows_along(b, x, axis)},
                                   {INGOT_INT64, INGOT_INT64, INGOT_INT64, INGOT_INT64},
                                   {each, each, each},
                                   PARAMETERS(sorted)};
    struct value *const *results = call_builtin(b, &call);
    const struct dim *count = bind_count(b, results[3], each.dims[0]);
    struct value *firsts = first_along(b, results[0], 0, count);
    set_output(op, 0, ir_gather(b, x, firsts, axis));
    if (has_firsts)
        set_output(op, 1, firsts);
    set_output(op, 1 + has_firsts, results[1]);
    set_output(op, 2 + has_firsts, first_along(b, results[2], 0, count));
}

static struct value *scalar_as(struct lowering *op, int index, ingot_type type, double otherwise)
{
    struct value *x = scalar_unless_empty(op, index, otherwise);
    return x ? ir_cast(op->builder, x, type) : NULL;
}

static void lower_non_max_suppression(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *scores = as_float32(op, input_of_rank(op, 1, 3, 3), "its scores");
    const struct dim *const *sizes = scores->shape.dims;
    struct value *boxes = with_shape(b, as_float32(op, input(op, 0), "its boxes"),
                                     &(struct shape){3, {sizes[0], sizes[2], ir_dim(b, 4)}}, "its boxes");
    struct value *most = scalar_as(op, 2, INGOT_INT64, 0);
    struct value *overlap = scalar_as(op, 3, INGOT_FLOAT32, 0);
    const struct dim *zero = ir_dim(b, 0);
    const struct dim *limit = most ? dim_max(dim_min(dim_of(op, most), sizes[2]), zero) : zero;
    bool centred = attr_int(op, "center_point_box", 0);
    struct builtin_request call = {&suppression_kernel,
                                   {boxes, scores, overlap ?: ir_number(b, INGOT_FLOAT32, 0),
                                    scalar_as(op, 4, INGOT_FLOAT32, -INFINITY)},
                                   {INGOT_INT64, INGOT_INT64},
                                   {{4, {sizes[0], sizes[1], limit, ir_dim(b, 3)}}},
                                   PARAMETERS(centred)};
    struct value *const *results = call_builtin(b, &call);
    struct shape list = {2, {count_over(b, results[0], axes_between(0, 3)), ir_dim(b, 3)}};
    set_output(op, 0,
               first_along(b, ir_reshape(b, results[0], &list), 0, bind_count(b, results[1], list.dims[0])));
}

static void lower_max_roi_pool(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = of_floats(input_of_rank(op, 0, 4, 4), "its input");
    struct value *regions = of_floats(input_of_rank(op, 1, 2, 2), "its regions");
    with_shape(b, regions, &(struct shape){2, {regions->shape.dims[0], ir_dim(b, 5)}}, "its regions");
    struct ints bins = attr_ints(op, "pooled_shape");
    if (bins.count != 2 || bins.items[0] < 1 || bins.items[1] < 1)
        invalid("expected two positive numbers in attribute 'pooled_shape'");
    struct shape shape = {
        4, {regions->shape.dims[0], x->shape.dims[1], ir_dim(b, bins.items[0]), ir_dim(b, bins.items[1])}};
    float scale = (float)attr_float(op, "spatial_scale", 1);
    struct builtin_request call = {&roi_max_kernel, {x, regions}, {x->type}, {shape}, PARAMETERS(scale)};
    set_output(op, 0, call_builtin(b, &call)[0]);
}

static const struct operator_row operators[] = {
    {STANDARD, "Compress", 9, NEWEST, lower_compress, 0},
    {STANDARD, "MaxRoiPool", 1, NEWEST, lower_max_roi_pool, 0},
    {STANDARD, "NonMaxSuppression", 10, NEWEST, lower_non_max_suppression, 0},
    {STANDARD, "NonZero", 9, NEWEST, lower_non_zero, 0},
    {STANDARD, "TopK", 1, NEWEST, lower_top_k, 0},
    {STANDARD, "Unique", 11, NEWEST, lower_unique, WITH_FIRSTS},
    {MICROSOFT, "Unique", 1, 1, lower_unique, WITHOUT_FIRSTS},
};
FAMILY(selection, operators);
