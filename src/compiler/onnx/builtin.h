// How lowerings call built-in kernels.
#ifndef INGOT_COMPILER_ONNX_BUILTIN_H
#define INGOT_COMPILER_ONNX_BUILTIN_H

#include "compiler/onnx/formulas.h"
#include "kernels/builtin/numeric.h"

enum { MOST_OPERANDS = 8, MOST_RESULTS = 8, MOST_DIMS = 3 };

// Each list ends at its first empty place.
struct builtin_request {
    const struct builtin_kernel *kernel;
    struct value *inputs[MOST_OPERANDS];
    ingot_type types[MOST_RESULTS];
    struct shape shapes[MOST_RESULTS];
    const struct dim *dims[MOST_DIMS];
    const void *parameters; // plain bytes without pointers; copied
    size_t parameter_bytes;
    struct value *const *variadic; // in place of `inputs`, for a kernel that takes any number and never folds
    int variadic_count;
};
#define PARAMETERS(object) .parameters = &(object), .parameter_bytes = sizeof(object)

// Returns the results, which are constants if the kernel could be folded. For one whose size depends on data,
// compute the size first and ir_bind() it, or give the result room for the most, and slice it to a bound
// count.
struct value *const *call_builtin(struct builder *b, const struct builtin_request *call);

// A count that a kernel gave, as a dim that is known to be at most `most`.
const struct dim *bind_count(struct builder *b, struct value *count, const struct dim *most);

// ---- Checks of what a kernel trusts. `what` is a phrase such as "its updates". ----

struct value *of_strings(struct value *x);
struct value *of_floats(struct value *x, const char *what);
struct value *as_float32(struct lowering *op, struct value *x, const char *what); // refuses float64
struct value *as_indices(struct builder *b, struct value *x, const char *what);   // integers, as int64
struct value *with_shape(struct builder *b, struct value *x, const struct shape *shape, const char *what);

// ---- ops/scatter.c ----

// The caller has checked the shapes.
struct value *scatter(struct builder *b, struct value *data, struct value *indices, struct value *updates,
                      struct scattering how);

// ---- ops/matmul.c ----

// As ir_matmul(), but faster for float64 and integers.
struct value *matrix_product(struct builder *b, struct value *x, struct value *y);

// ---- ops/matrices.c ----

// As GroupedMatMul, with int64 groups. The bias may be NULL.
struct value *grouped_matmul(struct builder *b, struct value *x, struct value *weights, struct value *groups,
                             struct value *bias, bool transposed);

// ---- ops/cumulative.c ----

struct value *running_sum(struct builder *b, struct value *x, int axis);

#endif
