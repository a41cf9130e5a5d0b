// A product with a factor for each image and channel, as squeeze-and-excite ends with, done by the pointwise
// convolution that reads it.
#ifndef INGOT_COMPILER_PASSES_FUSE_GATES_H
#define INGOT_COMPILER_PASSES_FUSE_GATES_H

#include "compiler/ir/kernel.h"

// Moves such a product into a heavy kernel, if that saves a pass over memory.
void take_gate(struct module *module, struct kernel *kernel);

// Whether it lies between -1 and 1, so that it can multiply the weights with no fear of overflow.
bool gate_is_bounded(struct value *gate);

#endif
