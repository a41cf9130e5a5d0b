// Reading a tensor between its elements. A place is a float coordinate along one axis, with element i at i.
#ifndef INGOT_COMPILER_ONNX_INTERPOLATION_H
#define INGOT_COMPILER_ONNX_INTERPOLATION_H

#include "compiler/onnx/formulas.h"

enum interpolation { NEAREST, LINEAR, CUBIC };
enum { MAX_TAPS = 4 };

// The whole places around a place, and their weights, which sum to 1.
struct taps {
    int count;
    struct value *places[MAX_TAPS], *weights[MAX_TAPS];
};

struct taps linear_taps(struct builder *b, struct value *place);
struct taps cubic_taps(struct builder *b, struct value *place, double coefficient);

// The weight of an element at a distance that is not negative.
struct value *linear_weight(struct builder *b, struct value *distance);
struct value *cubic_weight(struct builder *b, struct value *distance, double coefficient);

struct value *lies_within(struct builder *b, struct value *place, const struct dim *size); // 0 to size - 1
// A whole place as an index, moved to the nearer end of the axis if it is outside.
struct value *index_within(struct builder *b, struct value *place, const struct dim *size);

// x in the float type that it is interpolated in, and the way back, which rounds and saturates integers.
struct value *as_real(struct builder *b, struct value *x);
struct value *from_real(struct builder *b, struct value *x, ingot_type type);

#endif
