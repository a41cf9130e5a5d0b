// Checks of the tensors that callers pass in. Compiled libraries make them too.
#ifndef INGOT_RUNTIME_TENSOR_CHECKS_H
#define INGOT_RUNTIME_TENSOR_CHECKS_H

#include "base/error.h"

// Checks a caller's tensor: its type, its shape, and that it has data. `what` and `name` begin the message.
bool check_tensor(const ingot_tensor *tensor, const char *what, const char *name, size_t *bytes,
                  struct error *error);

// For an input that has passed check_tensor(): none of its strings, if it has any, is NULL.
bool check_strings(const ingot_tensor *tensor, const char *name, struct error *error);

#endif
