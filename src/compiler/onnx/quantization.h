// Steps that the quantised operators share. They are defined in ops/quantize.c.
#ifndef INGOT_COMPILER_ONNX_QUANTIZATION_H
#define INGOT_COMPILER_ONNX_QUANTIZATION_H

#include "compiler/onnx/formulas.h"

// Scales and zero points broadcast to the tensor that they describe, and a zero point may be NULL. Unlike the
// builder's, these take float8 too.

// x - zero, as float32, which is exact for types of up to 16 bits.
struct value *centered(struct builder *b, struct value *x, struct value *zero);
struct value *dequantize(struct builder *b, struct value *x, struct value *scale, struct value *zero);
// Of float32. A scale of NULL says that x counts steps already.
struct value *quantize(struct builder *b, struct value *x, struct value *scale, struct value *zero,
                       ingot_type type);

// To uint8, over the range of x widened to hold 0.
struct quantized quantize_dynamically(struct builder *b, struct value *x);

// An input of one element as a scalar, and a vector as one along `axis` of x. NULL if it is left out.
struct value *parameter_along(struct lowering *op, int index, const struct value *x, int64_t axis);

// A scale or zero point for each block of places along an axis of x, as one for each place.
struct value *over_blocks(struct builder *b, struct value *parameter, const struct value *x, int axis,
                          int64_t block);

// ---- ops/quantized_products.c ----

enum { ROWS = -2, COLUMNS = -1, NO_INPUT = INT32_MAX };

// x with the scale and zero point that are these inputs. Vectors of them lie along `axis`.
struct quantized quantized_input(struct lowering *op, struct value *x, int scale, int zero, int axis);

// As numpy_matmul() of the centred operands.
struct value *quantized_matmul(struct builder *b, struct quantized x, struct quantized y);
// That of the real operands, as float32. The bias may be NULL.
struct value *real_product(struct builder *b, struct quantized x, struct quantized y, struct value *bias);

#endif
