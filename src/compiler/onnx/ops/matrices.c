// Operators on stacks of matrices: Det and GroupedMatMul.
#include "compiler/onnx/builtin.h"

static void lower_det(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = of_floats(input_of_rank(op, 0, 2, MAX_RANK), "its input");
    struct shape shape = x->shape;
    shape.rank -= 2;
    ir_require_equal(b, shape.dims[shape.rank], shape.dims[shape.rank + 1],
                     "a matrix of {} by {} has no determinant");
    struct builtin_request call = {.kernel = &determinant_kernel, {x}, {x->type}, {shape}};
    set_output(op, 0, call_builtin(b, &call)[0]);
}

// For a type that the tuned product does not serve.
static struct value *multiply_gathered(struct builder *b, struct value *x, struct value *weights,
                                       struct value *groups)
{
    struct value *rows = ir_unsqueeze(b, x, axes_between(1, 3));
    return ir_squeeze(b, ir_matmul(b, rows, ir_gather(b, weights, groups, 0)), 1U << 2);
}

struct value *grouped_matmul(struct builder *b, struct value *x, struct value *weights, struct value *groups,
                             struct value *bias, bool transposed)
{
    if (weights->type != x->type)
        invalid("cannot multiply %s by %s", type_name(x->type), type_name(weights->type));
    ir_require_equal(b, x->shape.dims[1], weights->shape.dims[transposed ? 2 : 1],
                     "cannot multiply a matrix with {} columns by one with {} rows");
    ir_require_equal(b, x->shape.dims[0], groups->shape.dims[0], "there are {} rows, but groups for {}");
    struct shape shape = groups->shape;
    shape_append(&shape, weights->shape.dims[transposed ? 1 : 2]);
    struct builtin_request call = {
        &grouped_product_kernel, {x, weights, groups}, {x->type}, {shape}, PARAMETERS(transposed)};
    struct value *y =
        x->type == INGOT_FLOAT64
            ? multiply_gathered(b, x, transposed ? swap_axes(b, weights, 1, 2) : weights, groups)
            : call_builtin(b, &call)[0];
    if (!bias)
        return y;
    with_shape(b, bias, &(struct shape){2, {weights->shape.dims[0], shape.dims[2]}}, "its bias");
    return ir_add(b, y, ir_gather(b, bias, groups, 0));
}

static void lower_grouped_matmul(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = of_floats(input_of_rank(op, 0, 2, 2), "its input");
    struct value *weights = input_of_rank(op, 1, 3, 3);
    struct value *groups = as_indices(b, input_of_rank(op, 2, 2, 2), "its group indices");
    set_output(op, 0,
               grouped_matmul(b, x, weights, groups, optional_input(op, 3), attr_int(op, "transB", 0)));
}

static const struct operator_row operators[] = {
    {STANDARD, "Det", 11, NEWEST, lower_det, 0},
    {STANDARD, "GroupedMatMul", 29, NEWEST, lower_grouped_matmul, 0},
};
FAMILY(matrices, operators);
