// Turns the options `device` and `pins` into a module's placements.
#ifndef INGOT_COMPILER_PLACEMENTS_H
#define INGOT_COMPILER_PLACEMENTS_H

#include "compiler/onnx/lower.h"

// The first device text of the options that is not "cpu", or NULL.
const char *gpu_of_options(const ingot_options *options);

// Opens the devices, and throws if one is missing.
void choose_placements(struct module *module, const ingot_options *options);

// Each device runs its own share of a batch, so to be split the batch must stay a symbol even where the file
// or an option fixes it. Returns the model to lower, and changes the options to match.
const struct onnx_model *loosen_batch(struct arena *arena, const struct onnx_model *onnx,
                                      struct lower_options *options);

// After lowering: throws at a pin that names no node.
void check_pins(const struct module *module, const struct onnx_model *onnx, const ingot_options *options);

#endif
