// The builder: adds nodes to a graph, checking types and shapes and folding what is already known.
//
// Every call may throw_error() with a message about its operands, so a lowering needs no checks between its
// steps. What cannot be proved about symbolic dims becomes a check that runs with the model. Axes count from
// 0. A call may return an operand or a constant in place of a new node.
#ifndef INGOT_COMPILER_IR_BUILDER_H
#define INGOT_COMPILER_IR_BUILDER_H

#include "compiler/ir/graph.h"

// Small constants fold as nodes are added. Integers of up to this many elements carry symbolic contents.
enum { SMALL_CONTENTS = 64 };

struct builder {
    struct module *module;
    struct graph *graph;
    const struct origin *origin; // given to each new node
};

// ---- Dims ----

const struct dim *ir_dim(struct builder *b, int64_t value);

// The message lasts as long as the module, and has "{}" for each of `x` and `y`, which may be NULL.
void ir_require(struct builder *b, const struct dim *condition, const char *message, const struct dim *x,
                const struct dim *y);
// Likewise, and returns the simpler of the two.
const struct dim *ir_require_equal(struct builder *b, const struct dim *x, const struct dim *y,
                                   const char *message);
struct shape ir_broadcast_shapes(struct builder *b, const struct shape *x, const struct shape *y);

// The elements of a small integer or bool tensor as dims, in row-major order; NULL if they are not known.
const struct dim *const *ir_contents(struct builder *b, struct value *x);
// The same, but elements that are not known become new symbols, bound when the model runs.
// The shape must be fixed. `low` is the least value that the caller can vouch for, or INT64_MIN.
const struct dim *const *ir_bind(struct builder *b, struct value *x, int64_t low);

// ---- Leaves ----

struct value *ir_input(struct builder *b, const char *name, ingot_type type, const struct shape *shape);
void ir_output(struct builder *b, const char *name, struct value *x);

// Small data is copied. Other data must last as long as the module, and be aligned for its type.
struct value *ir_constant(struct builder *b, ingot_type type, int rank, const int64_t *sizes,
                          const void *data);
// Likewise, but no data is copied.
struct value *ir_lasting_constant(struct builder *b, ingot_type type, int rank, const int64_t *sizes,
                                  const void *data);
struct value *ir_weight(struct builder *b, ingot_type type, int rank, const int64_t *sizes,
                        struct weight *weight);
struct value *ir_number(struct builder *b, ingot_type type, double number); // a scalar
struct value *ir_integer(struct builder *b, ingot_type type, int64_t number);

// An integer or bool tensor of fixed shape with these elements.
struct value *ir_dims(struct builder *b, ingot_type type, const struct shape *shape,
                      const struct dim *const *elements);
struct value *ir_dim_scalar(struct builder *b, const struct dim *dim); // int64
struct value *ir_iota(struct builder *b, const struct dim *count);     // int64

// The value as a constant, however large, if it has a fixed shape and follows from constants by scalar ops,
// views and reductions, within the limits on folding. Otherwise NULL.
struct value *ir_fold(struct builder *b, struct value *x);

// ---- Scalar ops (kernels/fused/scalar_ops.h) ----

// Operands have one type. Comparisons give bool. Bool takes the bit ops, min, max, equal and select.
struct value *ir_unary(struct builder *b, enum op op, struct value *x);
struct value *ir_binary(struct builder *b, enum op op, struct value *x, struct value *y);
struct value *ir_select(struct builder *b, struct value *condition, struct value *x, struct value *y);

// x, but the run fails, with an error that names the node, if an element is computed where the condition is
// false. The two broadcast. A condition that is known as dims becomes a check.
struct value *ir_guard(struct builder *b, struct value *condition, struct value *x, enum element_fault fault);

// To an integer, floats truncate and integers wrap. To a float, it rounds to nearest and does not saturate.
struct value *ir_cast(struct builder *b, struct value *x, ingot_type type);

#define IR_BINARY(name, op) \
    static inline struct value *name(struct builder *b, struct value *x, struct value *y) \
    { \
        return ir_binary(b, op, x, y); \
    }
IR_BINARY(ir_add, OP_ADD)
IR_BINARY(ir_sub, OP_SUB)
IR_BINARY(ir_mul, OP_MUL)
IR_BINARY(ir_div, OP_DIV)
IR_BINARY(ir_min, OP_MIN)
IR_BINARY(ir_max, OP_MAX)
IR_BINARY(ir_equal, OP_EQUAL)
IR_BINARY(ir_less, OP_LESS)
IR_BINARY(ir_less_equal, OP_LESS_EQUAL)
IR_BINARY(ir_and, OP_AND)
IR_BINARY(ir_or, OP_OR)
#undef IR_BINARY

// ---- Views ----

struct value *ir_reshape(struct builder *b, struct value *x, const struct shape *shape);
struct value *ir_squeeze(struct builder *b, struct value *x, unsigned axes); // a bit for each axis to drop
struct value *ir_unsqueeze(struct builder *b, struct value *x,
                           unsigned axes); // for each new axis of the result
struct value *ir_permute(struct builder *b, struct value *x, const int *axes);
// The result has exactly `shape`; each dim of x must equal its dim or be 1.
struct value *ir_broadcast(struct builder *b, struct value *x, const struct shape *shape);

// `count` elements from `start`, `step` apart. They must all lie inside the axis.
struct value *ir_slice(struct builder *b, struct value *x, int axis, const struct dim *start,
                       const struct dim *count, const struct dim *step);
// Pads with a scalar. A negative amount crops.
struct value *ir_pad(struct builder *b, struct value *x, int axis, const struct dim *before,
                     const struct dim *after, struct value *fill);
struct value *ir_concat(struct builder *b, struct value *const *parts, int count, int axis);

// The general gather. Along axis i of `data`, the result reads at its own position on axis from[i], or, if
// that is FROM_INDEX, at the value of the next of `indices`. Those are integer tensors that broadcast to
// `shape`. A negative index counts from the end; one out of range fails the run with an error that names the
// node.
enum { FROM_INDEX = -1 };
struct value *ir_index(struct builder *b, struct value *data, const int *from, struct value *const *indices,
                       const struct shape *shape);
// As ONNX's Gather: the axes of `indices` take the place of `axis`.
struct value *ir_gather(struct builder *b, struct value *data, struct value *indices, int axis);

// ---- Reductions and heavy ops ----

// `axes` has a bit for each; they stay, with size 1. Over no elements the result is 0, 1, or the type's least
// or greatest value (an infinity for floats). Bool takes max and min.
struct value *ir_reduce(struct builder *b, enum reduction kind, struct value *x, unsigned axes);

// Both have rank 2 or more, and their leading axes broadcast. Types that the tuned kernel does not serve
// (all but float32, float16 and bfloat16) become a product and a sum.
struct value *ir_matmul(struct builder *b, struct value *x, struct value *y);

// One to three spatial axes, on float32, float16 or bfloat16. Pads are not negative.
struct window_spec {
    int64_t kernel[WINDOW_AXES]; // for pooling; a convolution takes it from its weights
    int64_t stride[WINDOW_AXES], dilation[WINDOW_AXES];
    const struct dim *before[WINDOW_AXES], *after[WINDOW_AXES];
    bool round_up; // for pooling: add a last, partial window, unless it would start in the padding after
};
// Weights are [output channels, channels / groups, kernel...], with a fixed shape.
struct value *ir_conv(struct builder *b, struct value *x, struct value *weights, int64_t groups,
                      const struct window_spec *window);
struct value *ir_pool(struct builder *b, enum pooling_kind kind, struct value *x,
                      const struct window_spec *window);

// ---- Quantisation ----

// It stands for (value - zero) x scale. The two broadcast to the value. The scale is float32, and the zero
// point has the value's type, or is NULL for 0.
struct quantized {
    struct value *value, *scale, *zero;
};

// round(x / scale) + zero, saturated to the zero point's type, an integer of up to 16 bits. Halves round to
// even, and NaN gives the least integer.
struct value *ir_quantize(struct builder *b, struct value *x, struct value *scale, struct value *zero);
// To uint8, over the range that x has along `axes`, widened to hold 0. Parameters of one element are scalars.
// `least_scale` may be NULL.
struct quantized ir_quantize_range(struct builder *b, struct value *x, unsigned axes,
                                   struct value *least_scale);
// The result has the scale's type, which here may also be float16 or bfloat16.
struct value *ir_dequantize(struct builder *b, struct quantized x);
// A product's sums times both its operands' scales. It is right even if float32 cannot hold their product.
struct value *ir_scale_sums(struct builder *b, struct value *sums, struct value *input_scale,
                            struct value *weight_scale);

// Each uint8 as the numbers of `bits` bits in it, lowest first, so that the last axis grows.
struct value *ir_unpack(struct builder *b, struct value *bytes, int bits);
// The bytes that it was unpacked from, with the same elements in the same order, and their `bits`; or NULL.
struct value *value_packed_in(const struct value *x, int *bits);

// The int32 sums of products of 8-bit operands less their zero points. They wrap, and scales are ignored. A
// zero point may not vary along what is summed, nor within an image. `window` is a float convolution, or a
// pool for a depthwise one, that gives the window and the result's shape.
struct value *ir_integer_matmul(struct builder *b, struct quantized x, struct quantized y);
struct value *ir_integer_conv(struct builder *b, const struct node *window, struct quantized x,
                              struct quantized weights);
// Padding counts as the least integer. NULL if there is no such kernel for the type or the window.
struct value *ir_byte_max_pool(struct builder *b, const struct node *window, struct value *x);

#endif
