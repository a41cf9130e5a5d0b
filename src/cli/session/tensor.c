// Finds a tensor's elements, which the C API converts.
#include "session/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

size_t tensor_count(const ingot_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

void *element_at(const ingot_tensor *tensor, size_t index)
{
    return (char *)tensor->data + index * ingot_type_size(tensor->type);
}

ingot_tensor tensor_row(const ingot_tensor *tensor, size_t row)
{
    ingot_tensor part = {tensor->type, tensor->rank - 1, tensor->shape + 1, NULL};
    part.data = element_at(tensor, row * tensor_count(&part));
    return part;
}

bool is_float_type(ingot_type type)
{
    return strstr(ingot_type_name(type), "float");
}

bool is_real_type(ingot_type type)
{
    return is_float_type(type) || strstr(ingot_type_name(type), "int") || type == INGOT_BOOL;
}

json_t *element_to_json(const ingot_tensor *tensor, size_t index)
{
    const void *element = element_at(tensor, index);
    if (tensor->type == INGOT_STRING)
        return json_from_text(*(const char *const *)element);
    if (is_float_type(tensor->type)) {
        double real = 0;
        check(ingot_convert(tensor->type, element, INGOT_FLOAT64, &real, 1));
        return isfinite(real) ? json_real(real) : json_sprintf("%g", isnan(real) ? NAN : real);
    }
    int64_t whole = 0;
    check(ingot_convert(tensor->type, element, INGOT_INT64, &whole, 1));
    if (tensor->type == INGOT_UINT64 && whole < 0)
        return json_sprintf("%" PRIu64, (uint64_t)whole);
    return tensor->type == INGOT_BOOL ? json_boolean(whole) : json_integer(whole);
}

json_t *tensor_to_json(const ingot_tensor *tensor)
{
    if (tensor->type == INGOT_NONE)
        return json_null();
    if (tensor->rank == 0)
        return element_to_json(tensor, 0);
    json_t *values = required(json_array());
    for (size_t i = 0; i < (size_t)tensor->shape[0]; i++) {
        ingot_tensor part =
            tensor->type == INGOT_SEQUENCE ? ((ingot_tensor *)tensor->data)[i] : tensor_row(tensor, i);
        json_array_append_new(values, tensor_to_json(&part));
    }
    return values;
}

json_t *shape_to_json(const ingot_tensor *tensor)
{
    return tensor_to_json(&(ingot_tensor){INGOT_INT64, 1, &(int64_t){tensor->rank}, (void *)tensor->shape});
}

json_t *tensor_preview(const ingot_tensor *tensor, size_t most)
{
    if (!is_real_type(tensor->type) && tensor->type != INGOT_STRING)
        return NULL;
    int64_t shown = (int64_t)(tensor_count(tensor) < most ? tensor_count(tensor) : most);
    return tensor_to_json(&(ingot_tensor){tensor->type, 1, &shown, tensor->data});
}
