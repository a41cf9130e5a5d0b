// The image operator under a GPU scope.
#ifndef INGOT_COMPILER_ONNX_DEVICE_IMAGES_H
#define INGOT_COMPILER_ONNX_DEVICE_IMAGES_H

#include "compiler/onnx/builtin.h"

// Whether the node's pin, or else the model's scope, is a GPU.
bool is_for_device(const struct lowering *op);

// The results of a call of prepare_images_kernel, to the bit, from nodes of which a GPU can run all but the
// decoding.
struct value *const *prepare_on_device(struct builder *b, const struct builtin_request *call, int input_count,
                                       const struct dim *height, const struct dim *width);

#endif
