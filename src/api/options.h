// The caller's options, checked and copied.
#ifndef INGOT_API_OPTIONS_H
#define INGOT_API_OPTIONS_H

#include "api/tensor_checks.h"
#include "onnx/lower.h"

// Accepts NULL, and a struct from an older or newer header. `threads` comes back as the number to use.
ingot_options copy_options(struct arena *arena, const ingot_options *options);

int choose_threads(int wanted); // the number to use, where 0 asks for the default

struct lower_options lower_options_of(const ingot_options *options);

// Of a checked tensor. Without `contents`, the copy's data is NULL.
ingot_tensor copy_tensor(struct arena *arena, const ingot_tensor *tensor, bool contents);

#endif
