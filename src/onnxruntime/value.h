// Values, and descriptions of their types.
#ifndef INGOT_ONNXRUNTIME_VALUE_H
#define INGOT_ONNXRUNTIME_VALUE_H

#include <stdatomic.h>

#include "table.h"

enum { MOST_AXES = 12 };
enum { ONNX_UNKNOWN, ONNX_TENSOR, ONNX_SEQUENCE, ONNX_MAP, ONNX_OPTIONAL = 6 };

// Its tensor is as Ingot takes it. Each string is its own, from malloc(), or `empty_string`.
struct value {
    ingot_tensor tensor;
    int64_t shape[MOST_AXES];
    size_t count; // of elements or items

    // What owns the data, if anything but the caller does:
    struct allocator *allocator;
    ingot_value *result;
    struct value **items; // of a sequence, or the keys and the values of maps

    int maps; // a port's kind, if it is a map or a list of them; or 0

    atomic_int references; // after all the contents
};

extern char empty_string[];

static inline bool holds_numbers(const ingot_tensor *tensor)
{
    return tensor->type != INGOT_STRING && tensor->type < INGOT_SEQUENCE;
}

// These set *made, which has one reference, or NULL. The last takes over the result, even on failure.
status create_tensor_value(struct allocator *allocator, const int64_t *shape, size_t rank, int type,
                           struct value **made);
status copy_tensor_value(struct allocator *allocator, const ingot_tensor *tensor, struct value **made);
status value_from_result(ingot_value *result, struct value **made);

void value_swap(struct value *a, struct value *b); // their contents

struct value *value_retain(const struct value *value);
void value_release(struct value *value); // accepts NULL

status check_tensor_value(const struct value *value);
status set_string(struct value *value, size_t index, const char *text);

// A tensor's type and shape, perhaps inside a sequence or an optional. All of ONNX Runtime's kinds of type
// information are this.
struct type_info {
    ingot_kind kind;
    ingot_type type;
    int rank; // -1 if it is not known
    int64_t shape[MOST_AXES];
    char *names[MOST_AXES]; // its own, or NULL
};

status type_info_copy(const struct type_info *info, struct type_info **copy);
void type_info_free(struct type_info *info); // accepts NULL

#endif
