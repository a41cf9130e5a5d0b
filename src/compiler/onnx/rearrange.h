// Views that split, merge and move axes.
#ifndef INGOT_COMPILER_ONNX_REARRANGE_H
#define INGOT_COMPILER_ONNX_REARRANGE_H

#include "compiler/onnx/formulas.h"

// Requires that nothing is left over.
const struct dim *divided(struct builder *b, const struct dim *size, const struct dim *parts);

struct value *split_axis(struct builder *b, struct value *x, int axis, const struct dim *outer,
                         const struct dim *inner);
struct value *merge_axes(struct builder *b, struct value *x, int axis); // with the next
struct value *move_axis(struct builder *b, struct value *x, int from, int to);
struct value *entry_along(struct builder *b, struct value *x, int axis, int index); // drops the axis
struct value *repeat_elements(struct builder *b, struct value *x, int axis, int64_t count);

#endif
