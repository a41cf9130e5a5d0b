// Tensors that the command makes, and their elements as numbers.
#ifndef INGOT_CLI_SESSION_TENSOR_H
#define INGOT_CLI_SESSION_TENSOR_H

#include "support/json.h"

// Filled with zeros. tensor_free() frees its copy of the shape and its data.
ingot_tensor tensor_create(ingot_type type, int rank, const int64_t *shape);
ingot_tensor tensor_copy(const ingot_tensor *tensor); // with the text of any strings
void tensor_free(ingot_tensor *tensor);

size_t tensor_count(const ingot_tensor *tensor);

ingot_tensor tensor_row(const ingot_tensor *tensor, size_t row); // a view, along the first axis

bool is_float_type(ingot_type type);
bool is_real_type(ingot_type type); // a float, an integer or a bool

// Both need a real type. A value is stored as the nearest that is no larger, and must not be negative.
double element_get(const ingot_tensor *tensor, size_t index);
void element_set(const ingot_tensor *tensor, size_t index, double value);

// A number, a bool or a string. What JSON cannot hold exactly, such as NaN, is also a string.
json_t *element_to_json(const ingot_tensor *tensor, size_t index);
json_t *
tensor_to_json(const ingot_tensor *tensor); // nested arrays of those; also of a sequence or an optional
void print_element(const json_t *element);

#endif
