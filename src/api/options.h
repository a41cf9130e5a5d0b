// The caller's options, checked and copied.
#ifndef INGOT_API_OPTIONS_H
#define INGOT_API_OPTIONS_H

#include "onnx/lower.h"

// Accepts NULL, and a struct from an older or newer header. `threads` comes back as the number to use.
ingot_options copy_options(struct arena *arena, const ingot_options *options);

struct lower_options lower_options_of(const ingot_options *options);

// Checks a caller's tensor: its type, its shape, and that it has data. `what` and `name` begin the message.
bool check_tensor(const ingot_tensor *tensor, const char *what, const char *name, size_t *bytes,
                  struct error *error);

// Of a checked tensor. Without `contents`, the copy's data is NULL.
ingot_tensor copy_tensor(struct arena *arena, const ingot_tensor *tensor, bool contents);

// For an input that has passed check_tensor(): none of its strings, if it has any, is NULL.
bool check_strings(const ingot_tensor *tensor, const char *name, struct error *error);

#endif
