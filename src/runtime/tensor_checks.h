// Checks of the tensors that callers pass in. Compiled libraries make them too.
#ifndef INGOT_RUNTIME_TENSOR_CHECKS_H
#define INGOT_RUNTIME_TENSOR_CHECKS_H

#include "base/error.h"
#include "base/types.h"

// Checks a caller's tensor: its type, its shape, and that it has data. `what` and `name` begin the message.
bool check_tensor(const ingot_tensor *tensor, const char *what, const char *name, size_t *bytes,
                  struct error *error);

// For an input that has passed check_tensor(): none of its strings, if it has any, is NULL.
bool check_strings(const ingot_tensor *tensor, const char *name, struct error *error);

// The rest are for tensors that have passed.
size_t tensor_bytes(const ingot_tensor *tensor);

static inline bool is_aligned(const ingot_tensor *tensor)
{
    return (uintptr_t)tensor->data % type_size(tensor->type) == 0;
}

// The same tensor, with a copy of its shape in `room`.
static inline ingot_tensor with_shape_in(int64_t room[MAX_RANK], const ingot_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        room[axis] = tensor->shape[axis];
    return (ingot_tensor){tensor->type, tensor->rank, room, tensor->data};
}

#endif
