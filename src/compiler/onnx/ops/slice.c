// Operators that cut tensors apart along axes, and join them.
#include <inttypes.h>

#include "compiler/onnx/formulas.h"

// Further than any axis reaches, yet safe to add to.
#define FAR (2 * MAX_ELEMENTS)

// Exporters write the extremes of int64 or int32 for "to the end".
static const struct dim *clamped_bound(struct builder *b, const struct dim *bound)
{
    if (dim_is(bound, INT32_MAX) || bound->low >= FAR)
        return ir_dim(b, FAR);
    if (dim_is(bound, INT32_MIN) || dim_is(bound, -INT32_MAX) || bound->high <= -FAR)
        return ir_dim(b, -FAR);
    return bound->late && bound->low < -FAR ? dim_min(dim_max(bound, ir_dim(b, -FAR)), ir_dim(b, FAR))
                                            : bound;
}

// Counts a negative position from the end, then keeps it between `low` and `high`.
static const struct dim *position(struct builder *b, const struct dim *given, const struct dim *size,
                                  const struct dim *low, const struct dim *high)
{
    if (dim_is(given, FAR))
        return high;
    if (dim_is(given, -FAR))
        return dim_min(low, high);
    if (given->low < 0)
        given = dim_add(given, dim_mul(dim_less(given, ir_dim(b, 0)), size));
    return dim_min(dim_max(given, low), high);
}

static struct value *slice_axis(struct builder *b, struct value *x, int axis, const struct dim *start,
                                const struct dim *end, const struct dim *step)
{
    const struct dim *zero = ir_dim(b, 0);
    const struct dim *size = x->shape.dims[axis];
    const struct dim *backwards = dim_less(step, zero);
    const struct dim *stride = dim_max(step, dim_times(step, -1));
    ir_require(b, dim_less(zero, stride), "a step is 0", NULL, NULL);
    start = position(b, start, size, zero, dim_sub(size, backwards));
    end = position(b, end, size, dim_times(backwards, -1), dim_sub(size, backwards));
    const struct dim *distance = dim_select(backwards, dim_sub(start, end), dim_sub(end, start));
    const struct dim *count = dim_div(dim_add(dim_max(distance, zero), dim_plus(stride, -1)), stride);
    return ir_slice(b, x, axis, dim_max(start, zero), count, step);
}

// What its axes or any of its lists shows of the length of them all, or -1.
static int known_length(struct lowering *op, struct ints axes)
{
    int64_t length = axes.count ? axes.count : -1;
    for (int i = 1; i < op->input_count && length <= 0; i++)
        length = op->inputs[i] ? shape_fixed_count(&op->inputs[i]->shape) : -1;
    return length > 0 && length <= MAX_RANK ? (int)length : -1;
}

static struct dims slice_list(struct lowering *op, const char *attribute, int index, int length)
{
    if (op->opset < 10)
        return dims_of_ints(op, attr_ints(op, attribute));
    return dims_of(op, length > 0 ? list_of_length(op, input(op, index), length) : input(op, index));
}

static void lower_slice(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct ints axes = static_axes(op, "axes", 3);
    int length = known_length(op, axes);
    struct dims starts = slice_list(op, "starts", 1, length);
    struct dims ends = slice_list(op, "ends", 2, length);
    struct dims steps = optional_input(op, 4) ? slice_list(op, "steps", 4, length) : (struct dims){0};
    int count = starts.count;
    if (ends.count != count || (axes.count && axes.count != count) || (steps.count && steps.count != count))
        invalid("its lists differ in length: %d starts, %d ends, %d axes and %d steps", count, ends.count,
                axes.count, steps.count);
    axis_set(axes, x->shape.rank);
    for (int i = 0; i < count; i++) {
        int axis = axis_index(axes.count ? axes.items[i] : i, x->shape.rank);
        const struct dim *step = steps.count ? clamped_bound(b, steps.items[i]) : ir_dim(b, 1);
        x = slice_axis(b, x, axis, clamped_bound(b, starts.items[i]), clamped_bound(b, ends.items[i]), step);
        if (op->opset >= 10)
            expect_steps_between(op, x->shape.dims[axis], input(op, 1), input(op, 2), i, step);
    }
    set_output(op, 0, x);
}

// Only with `num_outputs` may the last part be smaller.
static struct dims even_split(struct lowering *op, const struct dim *size)
{
    int count = op->output_count;
    int64_t declared = attr_int(op, "num_outputs", count);
    if (declared != count)
        invalid("attribute 'num_outputs' is %" PRId64 ", but the node has %d outputs", declared, count);
    bool uneven = attr_any(op, "num_outputs");
    const struct dim *part = dim_over(dim_plus(size, uneven ? count - 1 : 0), count);
    const struct dim **parts = NEW_ARRAY(op->arena, const struct dim *, count);
    for (int i = 0; i < count; i++)
        parts[i] = part;
    if (uneven)
        parts[count - 1] = dim_sub(size, dim_times(part, count - 1));
    return (struct dims){count, parts};
}

static void lower_split(struct lowering *op)
{
    struct value *x = input(op, 0);
    int axis = axis_index(attr_int(op, "axis", 0), x->shape.rank);
    struct dims parts = optional_input(op, 1)
                            ? dims_of(op, list_of_length(op, input(op, 1), op->output_count))
                            : dims_of_ints(op, attr_ints(op, "split"));
    if (parts.count == 0)
        parts = even_split(op, x->shape.dims[axis]);
    if (parts.count != op->output_count)
        invalid("it has %d sizes for %d outputs", parts.count, op->output_count);
    struct value **results =
        split_into(op->builder, x, axis, parts, "the parts add up to {}, but the axis has the size {}");
    for (int i = 0; i < parts.count; i++)
        set_output(op, i, results[i]);
}

static void lower_concat(struct lowering *op)
{
    int64_t given = op->opset < 4 ? attr_int(op, "axis", 1) : attr_required_int(op, "axis");
    int axis = axis_index(given, input(op, 0)->shape.rank);
    for (int i = 1; i < op->input_count; i++)
        input(op, i);
    set_output(op, 0, ir_concat(op->builder, op->inputs, op->input_count, axis));
}

static const struct operator_row operators[] = {
    {STANDARD, "Concat", 1, NEWEST, lower_concat, 0},
    {STANDARD, "Slice", 1, NEWEST, lower_slice, 0},
    {STANDARD, "Split", 2, NEWEST, lower_split, 0},
};
FAMILY(slice, operators);
