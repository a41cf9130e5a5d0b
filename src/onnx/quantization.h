// Steps that the quantised operators share. They are defined in ops/quantize.c.
#ifndef INGOT_ONNX_QUANTIZATION_H
#define INGOT_ONNX_QUANTIZATION_H

#include "onnx/formulas.h"

// A quantised value q stands for (q - zero) * scale. Scales and zero points broadcast to the tensor that they
// describe, and a zero point may be NULL.

// x - zero, as float32, which is exact for types of up to 16 bits.
struct value *centered(struct builder *b, struct value *x, struct value *zero);
struct value *dequantize(struct builder *b, struct value *x, struct value *scale, struct value *zero);
// Rounds a float32 value that is already divided by its scale, adds the zero point and saturates.
struct value *quantize_steps(struct builder *b, struct value *steps, struct value *zero, ingot_type type);

struct quantized {
    struct value *value, *scale, *zero;
};
// To uint8, over the range of x widened to hold 0.
struct quantized quantize_dynamically(struct builder *b, struct value *x);

// An input of one element as a scalar, and a vector as one along `axis` of x. NULL if it is left out.
struct value *parameter_along(struct lowering *op, int index, const struct value *x, int64_t axis);

#endif
