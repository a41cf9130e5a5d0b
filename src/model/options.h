// The caller's options, checked and copied.
#ifndef INGOT_MODEL_OPTIONS_H
#define INGOT_MODEL_OPTIONS_H

#include "compiler/onnx/lower.h"
#include "runtime/tensor_checks.h"

// Accepts NULL, and a struct from an older or newer header. `threads` comes back as the number to use.
ingot_options copy_options(struct arena *arena, const ingot_options *options);

int choose_threads(int wanted); // the number to use, where 0 asks for the default

struct lower_options lower_options_of(const ingot_options *options);

// Of a checked tensor. Without `contents`, the copy's data is NULL.
ingot_tensor copy_tensor(struct arena *arena, const ingot_tensor *tensor, bool contents);

#endif
