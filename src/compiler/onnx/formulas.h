// The arithmetic and the views that several families of operators are made of.
#ifndef INGOT_COMPILER_ONNX_FORMULAS_H
#define INGOT_COMPILER_ONNX_FORMULAS_H

#include "compiler/onnx/lowering.h"

// ---- formulas.c ----

struct value *number_like(struct builder *b, const struct value *x, double number); // a scalar of x's type
struct value *plus(struct builder *b, struct value *x, double number);
struct value *times(struct builder *b, struct value *x, double number); // x itself if the number is 1
struct value *reciprocal(struct builder *b, struct value *x);
struct value *clamp(struct builder *b, struct value *x, double low, double high);
struct value *is_nan(struct builder *b, struct value *x);
struct value *is_zero(struct builder *b, struct value *x);
struct value *zero_unless(struct builder *b, struct value *condition, struct value *x);
struct value *one_if_zero(struct builder *b, struct value *x);
struct value *size_as(struct builder *b, const struct dim *size, ingot_type type); // a scalar
struct value *plus_input(struct lowering *op, struct value *x, int index); // x itself if that is left out

// x. If it holds integers, a 0 among them fails the run.
struct value *as_divisor(struct builder *b, struct value *x);
// The rows of a table. Unlike Gather's indices, an id may not count from the end.
struct value *rows_at(struct builder *b, struct value *table, struct value *ids);
struct value *as_natural(struct builder *b, struct value *ids); // a negative one fails the run
// A result that was worked out in another type, as `type`. A float that is not finite fails the run if
// `type` is an integer.
struct value *as_result(struct builder *b, struct value *x, ingot_type type);

// Floats narrower than float32 as float32, so that constants keep their precision. Other types, and
// NULL, are left alone.
struct value *widened(struct builder *b, struct value *x);
// A cast back. What goes on to other operators keeps its precision and its range, as it would had it been
// computed in halves, since those are held as float32.
struct value *narrowed(struct builder *b, struct value *x, ingot_type type);

const struct dim *count_over(struct builder *b, const struct value *x, unsigned axes);
struct value *mean_over(struct builder *b, struct value *x, unsigned axes); // keeps the axes
struct value *reduce_away(struct builder *b, enum reduction kind, struct value *x,
                          unsigned axes); // drops them

// ---- views.c ----

// A vector, reshaped to lie along one axis of a tensor with `rank` axes.
struct value *along_axis(struct builder *b, struct value *vector, int axis, int rank);
// 0, 1, 2, ... as int64, likewise.
struct value *positions(struct builder *b, const struct dim *count, int axis, int rank);
// Broadcasts x only as far as `shape`, as ONNX's "unidirectional" rule asks, for a scalar op to finish.
struct value *within_shape(struct builder *b, struct value *x, const struct shape *shape);
struct value *swap_axes(struct builder *b, struct value *x, int first, int second);
struct value *slice_from(struct builder *b, struct value *x, int axis, const struct dim *start,
                         const struct dim *count);
struct value *first_along(struct builder *b, struct value *x, int axis, const struct dim *count);
struct value *entry_along(struct builder *b, struct value *x, int axis, int index); // drops the axis
struct value *pad_to(struct builder *b, struct value *x, int axis,
                     const struct dim *size); // with zeros after it
struct value *zeros_of(struct builder *b, ingot_type type, const struct shape *shape);
struct value *reversed(struct builder *b, struct value *x, int axis);
struct value *flattened(struct builder *b, struct value *x);
// The message has "{}" for the sum of the sizes, and then for the axis's own, which must be the same.
struct value **split_into(struct builder *b, struct value *x, int axis, struct dims sizes,
                          const char *message);

// Requires that nothing is left over.
const struct dim *divided(struct builder *b, const struct dim *size, const struct dim *parts);
struct value *split_axis(struct builder *b, struct value *x, int axis, const struct dim *outer,
                         const struct dim *inner);
struct value *merge_axes(struct builder *b, struct value *x, int axis); // with the next
struct value *move_axis(struct builder *b, struct value *x, int from, int to);
struct value *repeat_elements(struct builder *b, struct value *x, int axis, int64_t count);

// ---- ops/activation.c ----

struct value *gelu(struct builder *b, struct value *x, bool by_tanh);
// The activation that the attributes of a FusedConv or FusedGemm describe.
struct value *fused_activation(struct lowering *op, struct value *x);

// ---- ops/cast.c ----

// As ONNX's Cast with saturate=1: a value beyond a float8 or float4 type's range becomes its largest.
struct value *saturating_cast(struct builder *b, struct value *x, ingot_type type);

// ---- ops/reduce.c ----

struct value *softmax(struct builder *b, struct value *x, unsigned axes);
struct value *log_softmax(struct builder *b, struct value *x, unsigned axes);

// ---- ops/normalization.c ----

// All are in the widened type. The statistics keep the reduced axes.
struct normalized {
    struct value *value, *mean, *inverse_deviation;
};
struct normalized standardize(struct builder *b, struct value *x, unsigned axes, double epsilon);
struct normalized normalize_rms(struct builder *b, struct value *x, unsigned axes, double epsilon); // no mean
// x * scale + bias, in x's type. The bias may be NULL.
struct value *scale_and_shift(struct builder *b, struct value *x, struct value *scale, struct value *bias);

// ---- ops/matmul.c ----

struct value *numpy_matmul(struct builder *b, struct value *x, struct value *y); // takes vectors too
// x with its last two axes swapped, if the attribute is set and it has two.
struct value *transposed_by(struct lowering *op, struct value *x, const char *attribute);

// ---- ops/text.c ----

struct value *text_equal(struct builder *b, struct value *x, struct value *y);
struct value *number_to_text(struct builder *b, struct value *x);
// Gives the widest type that is like `type`, for a cast to finish.
struct value *text_to_number(struct builder *b, struct value *x, ingot_type type);

#endif
