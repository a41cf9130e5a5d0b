// Windows that slide over the spatial axes of [batch, channels, spatial...], for convolution and pooling.
#ifndef INGOT_COMPILER_ONNX_WINDOWS_H
#define INGOT_COMPILER_ONNX_WINDOWS_H

#include "compiler/onnx/formulas.h"

enum auto_pad { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER };
enum auto_pad auto_pad_of(struct lowering *op);

// The attributes strides and dilations, and pads unless there is an auto_pad.
struct window_spec window_steps(struct lowering *op, int axes);
// Likewise for x, with the kernel of the weights, or if they are NULL, of the attribute kernel_shape.
struct window_spec window_attributes(struct lowering *op, const struct value *x, const struct value *weights);
// The same, with auto_pad and ceil_mode applied.
struct window_spec window_of(struct lowering *op, const struct value *x, const struct value *weights);
// Its shape must be known when the model is compiled.
struct value *with_fixed_shape(struct lowering *op, struct value *weights);

const struct dim *window_count(struct builder *b, const struct window_spec *window, int axis,
                               const struct dim *size);
// How far the last window reaches past the padding.
const struct dim *overhang(struct builder *b, const struct window_spec *window, int axis,
                           const struct dim *size);

bool is_tuned(ingot_type type); // whether ir_conv() and ir_pool() take it

// Each spatial axis becomes two: which window, and where in it. `beyond` fills the overhang.
struct value *gather_windows(struct builder *b, struct value *x, const struct window_spec *window,
                             struct value *padding, struct value *beyond);
unsigned alternate_axes(int first, int rank); // every other axis from `first` on

// ---- ops/pool.c ----

// AveragePool as ONNX Runtime's QLinearAveragePool has it: `ceil_mode` holds under `auto_pad` too, and
// `count_include_pad` also counts the overhang.
struct value *qlinear_average_pool(struct lowering *op, struct value *x);

// ---- ops/conv.c ----

// Conv without its bias, under the node's attributes. Exact for integers.
struct value *convolve(struct lowering *op, struct value *x, struct value *weights);
struct value *with_channel_bias(struct builder *b, struct value *y, struct value *bias); // accepts NULL

#endif
