// The elements of tensors, and tensors as JSON.
#ifndef INGOT_CLI_SESSION_TENSOR_H
#define INGOT_CLI_SESSION_TENSOR_H

#include "support/json.h"

enum { MOST_AXES = 12 };

size_t tensor_count(const ingot_tensor *tensor);
void *element_at(const ingot_tensor *tensor, size_t index);
ingot_tensor tensor_row(const ingot_tensor *tensor, size_t row); // a view, along the first axis

bool is_float_type(ingot_type type);
bool is_real_type(ingot_type type); // a float, an integer or a bool

// A number, a bool or a string. What JSON cannot hold exactly, such as NaN, is also a string.
json_t *element_to_json(const ingot_tensor *tensor, size_t index);
// Nested arrays of those; also of a sequence or an optional.
json_t *tensor_to_json(const ingot_tensor *tensor);
json_t *shape_to_json(const ingot_tensor *tensor);
// A flat array of its first elements, or NULL unless they are real numbers or strings.
json_t *tensor_preview(const ingot_tensor *tensor, size_t most);

#endif
