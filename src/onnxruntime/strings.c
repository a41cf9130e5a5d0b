// The elements of tensors of strings.
#include "value.h"

static char **strings_of(const struct value *value)
{
    return value->tensor.data;
}

// That it holds at least so many strings.
static status check_strings(const struct value *value, size_t count)
{
    if (!value || value->tensor.type != INGOT_STRING)
        return refuse(ORT_INVALID_ARGUMENT, "the value is not a tensor of strings");
    return count <= value->count
               ? NULL
               : refuse(ORT_INVALID_ARGUMENT, "the tensor has only %zu strings", value->count);
}

static status check_index(const struct value *value, size_t index)
{
    return check_strings(value, index + (index < SIZE_MAX));
}

static void adopt_string(struct value *value, size_t index, char *text)
{
    if (strings_of(value)[index] != empty_string)
        free(strings_of(value)[index]);
    strings_of(value)[index] = text;
}

status set_string(struct value *value, size_t index, const char *text)
{
    char *copy = *text ? strdup(text) : empty_string;
    if (copy)
        adopt_string(value, index, copy);
    return copy ? NULL : no_memory();
}

static status FillStringTensorElement(struct value *value, const char *text, size_t index)
{
    return check_index(value, index) ?: set_string(value, index, text);
}

static status FillStringTensor(struct value *value, const char *const *texts, size_t count)
{
    status failure = check_strings(value, count);
    if (!failure && count != value->count)
        return refuse(ORT_INVALID_ARGUMENT, "expected %zu strings, got %zu", value->count, count);
    for (size_t i = 0; !failure && i < count; i++)
        failure = set_string(value, i, texts[i]);
    return failure;
}

static status GetResizedStringTensorElementBuffer(struct value *value, size_t index, size_t length,
                                                  char **buffer)
{
    status failure =
        check_index(value, index) ?: make_object(NULL, length + (length < SIZE_MAX), (void *)buffer);
    if (failure)
        return failure;
    strncpy(*buffer, strings_of(value)[index], length);
    adopt_string(value, index, *buffer);
    return NULL;
}

static status GetStringTensorElementLength(const struct value *value, size_t index, size_t *length)
{
    status failure = check_index(value, index);
    *length = failure ? 0 : strlen(strings_of(value)[index]);
    return failure;
}

// What is written has no NUL.
static status GetStringTensorElement(const struct value *value, size_t room, size_t index, void *text)
{
    size_t length = 0;
    status failure = GetStringTensorElementLength(value, index, &length);
    if (!failure && room < length)
        return refuse(ORT_FAIL, "the string has %zu bytes, but there is room for %zu", length, room);
    if (length)
        memcpy(text, strings_of(value)[index], length);
    return failure;
}

static status GetStringTensorDataLength(const struct value *value, size_t *length)
{
    status failure = check_strings(value, 0);
    *length = 0;
    for (size_t i = 0; !failure && i < value->count; i++)
        *length += strlen(strings_of(value)[i]);
    return failure;
}

static status GetStringTensorContent(const struct value *value, char *texts, size_t room, size_t *offsets,
                                     size_t count)
{
    status failure = check_strings(value, 0);
    if (!failure && count != value->count)
        return refuse(ORT_FAIL, "expected room for %zu offsets, got %zu", value->count, count);
    for (size_t i = 0, used = 0; !failure && i < count; used += strlen(strings_of(value)[i++])) {
        offsets[i] = used;
        failure = GetStringTensorElement(value, room - used, i, used ? texts + used : texts);
    }
    return failure;
}

const struct entry string_entries[] = {
    ENTRY(FillStringTensorElement),
    ENTRY(FillStringTensor),
    ENTRY(GetResizedStringTensorElementBuffer),
    ENTRY(GetStringTensorElementLength),
    ENTRY(GetStringTensorElement),
    ENTRY(GetStringTensorDataLength),
    ENTRY(GetStringTensorContent),
    {0},
};
