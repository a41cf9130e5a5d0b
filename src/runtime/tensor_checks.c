// Checks the tensors that callers pass in.
#include "runtime/tensor_checks.h"

#include "base/text.h"
#include "base/types.h"

bool check_tensor(const ingot_tensor *tensor, const char *what, const char *name, size_t *bytes,
                  struct error *error)
{
    if (!type_size(tensor->type))
        return fail(error, INGOT_BAD_INPUT, "%s '%s': %d is not an element type", what, name,
                    (int)tensor->type);
    if (tensor->rank < 0 || tensor->rank > MAX_RANK)
        return fail(error, INGOT_BAD_INPUT, "%s '%s': expected a rank from 0 to %d, got %d", what, name,
                    MAX_RANK, tensor->rank);
    if (tensor->rank && !tensor->shape)
        return fail(error, INGOT_BAD_ARGUMENT, "%s '%s': the shape is NULL", what, name);
    int64_t count;
    char shape[SHAPE_TEXT_BYTES];
    if (!count_elements(tensor->rank, tensor->shape, &count))
        return fail(error, INGOT_BAD_INPUT, "%s '%s': the shape %s has a negative size or too many elements",
                    what, name, format_sizes(shape, tensor->rank, tensor->shape));
    *bytes = (size_t)count * type_size(tensor->type);
    return !count || tensor->data || fail(error, INGOT_BAD_ARGUMENT, "%s '%s': the data is NULL", what, name);
}

bool check_strings(const ingot_tensor *tensor, const char *name, struct error *error)
{
    if (tensor->type != INGOT_STRING)
        return true;
    int64_t count = 0;
    count_elements(tensor->rank, tensor->shape, &count);
    if ((uintptr_t)tensor->data % sizeof(char *) != 0)
        return fail(error, INGOT_BAD_ARGUMENT, "input '%s': the array of strings is not aligned", name);
    for (int64_t i = 0; i < count; i++)
        if (!((const char *const *)tensor->data)[i])
            return fail(error, INGOT_BAD_ARGUMENT, "input '%s': a string is NULL", name);
    return true;
}

size_t tensor_bytes(const ingot_tensor *tensor)
{
    size_t bytes = type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= (size_t)tensor->shape[axis];
    return bytes;
}
