// Turns the text of --const into a tensor. The library converts it to the input's type.
#include "arguments/constant.h"

#include <unistd.h>

static _Noreturn void refuse(const char *text)
{
    stop(EXIT_BAD_USAGE,
         "--const expects a number, true, false, a list such as [1,2] or a file, but got '%s'", text);
}

static ingot_tensor from_file(const char *path)
{
    ingot_tensor *file = NULL;
    check(ingot_tensor_read(path, &file));
    ingot_tensor tensor = tensor_copy(file);
    ingot_free(file);
    return tensor;
}

static const json_t *item_at(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static ingot_tensor from_json(const json_t *value, const char *text)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    bool is_real = false;
    for (size_t i = 0; i < count; i++) {
        if (!json_is_number(item_at(value, i)) && !json_is_boolean(item_at(value, i)))
            refuse(text);
        is_real |= json_is_real(item_at(value, i));
    }
    ingot_tensor tensor = tensor_create(is_real ? INGOT_FLOAT64 : INGOT_INT64, json_is_array(value),
                                        &(int64_t){(int64_t)count});
    for (size_t i = 0; i < count; i++) {
        const json_t *item = item_at(value, i);
        if (is_real)
            ((double *)tensor.data)[i] = json_is_true(item) ? 1 : json_number_value(item);
        else
            ((int64_t *)tensor.data)[i] = json_is_true(item) ? 1 : json_integer_value(item);
    }
    return tensor;
}

ingot_tensor constant_parse(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!value && access(text, F_OK) != 0)
        refuse(text);
    ingot_tensor tensor = value ? from_json(value, text) : from_file(text);
    json_decref(value);
    return tensor;
}
