// Matrix products.
#include "compiler/onnx/builtin.h"

// The tuned kernels take floats of up to 32 bits. Any other product is a reduction, which fuses and runs on
// GPUs, but is slow once it has many columns.
static bool suits_typed_product(const struct builder *b, const struct value *x, const struct value *y)
{
    enum { LEAST_COLUMNS = 4, LEAST_ELEMENTS = 128 };
    int64_t columns = dim_nominal(y->shape.dims[y->shape.rank - 1]),
            depth = dim_nominal(y->shape.dims[y->shape.rank - 2]);
    return (x->type == INGOT_FLOAT64 || x->type == INGOT_INT32 || x->type == INGOT_INT64) &&
           b->module->placing.placements.count == 0 && !(x->foldable && y->foldable) &&
           columns >= LEAST_COLUMNS && (double)columns * (double)depth >= LEAST_ELEMENTS;
}

// The reduction checks the operands and gives the shape. If nothing else reads it, it is removed.
struct value *matrix_product(struct builder *b, struct value *x, struct value *y)
{
    struct value *product = ir_matmul(b, x, y);
    if (!suits_typed_product(b, x, y))
        return product;
    return call_builtin(b, &(struct builtin_request){
                               .kernel = &typed_product_kernel, {x, y}, {x->type}, {product->shape}})[0];
}

struct value *numpy_matmul(struct builder *b, struct value *x, struct value *y)
{
    if (x->shape.rank == 0 || y->shape.rank == 0)
        invalid("a scalar cannot be multiplied as a matrix: the shapes are %s and %s",
                shape_text(b->module, &x->shape), shape_text(b->module, &y->shape));
    bool row = x->shape.rank == 1;
    bool column = y->shape.rank == 1;
    struct value *product =
        matrix_product(b, row ? ir_unsqueeze(b, x, 1) : x, column ? ir_unsqueeze(b, y, 2) : y);
    int rank = product->shape.rank;
    return ir_squeeze(b, product, (unsigned)row << (rank - 2) | (unsigned)column << (rank - 1));
}

static void lower_matmul(struct lowering *op)
{
    set_output(op, 0, numpy_matmul(op->builder, input(op, 0), input(op, 1)));
}

struct value *transposed_by(struct lowering *op, struct value *x, const char *attribute)
{
    int rank = x->shape.rank;
    return attr_int(op, attribute, 0) && rank > 1 ? swap_axes(op->builder, x, rank - 2, rank - 1) : x;
}

static struct value *ready_to_scale(struct builder *b, struct value *x)
{
    return type_is_float(x->type) ? widened(b, x) : ir_cast(b, x, INGOT_FLOAT64);
}

static void lower_gemm(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = op->opset < 29 ? input_of_rank(op, 0, 2, 2) : input(op, 0);
    struct value *weights = input_of_rank(op, 1, 2, 2);
    double alpha = attr_float(op, "alpha", 1);
    double beta = attr_float(op, "beta", 1);
    struct value *bias = beta == 0 ? NULL : optional_input(op, 2);
    x = transposed_by(op, x, "transA");
    struct value *y = numpy_matmul(b, x, transposed_by(op, weights, "transB"));
    if (alpha != 1 || (bias && beta != 1)) {
        y = times(b, ready_to_scale(b, y), alpha);
        bias = bias ? times(b, ready_to_scale(b, bias), beta) : NULL;
    }
    set_result(op, bias ? ir_add(b, y, within_shape(b, bias, &y->shape)) : y);
}

static const struct operator_row operators[] = {
    {STANDARD, "Gemm", 1, NEWEST, lower_gemm, 0},
    {STANDARD, "MatMul", 1, NEWEST, lower_matmul, 0},
};
FAMILY(matmul, operators);
