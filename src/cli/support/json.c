// Makes, reads and prints JSON values.
#include "support/json.h"

#include <stdlib.h>

#include <ingot/output.h>

json_t *json_from_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *escaped = NULL;
    check(ingot_printable(text, &escaped));
    string = required(json_string(escaped));
    ingot_free(escaped);
    return string;
}

json_t *json_from_library(char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_ALLOW_NUL, &error);
    ingot_free(text);
    if (!value)
        stop(EXIT_BAD_DATA, "cannot read the library's report: %s", error.text);
    return value;
}

json_t *json_from_shape(const ingot_tensor *tensor)
{
    json_t *shape = required(json_array());
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return shape;
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

// DEL is the one control that Jansson leaves as it is.
static int write_escaping_delete(const char *piece, size_t length, void *stream)
{
    for (size_t i = 0; i < length; i++)
        if ((piece[i] == '\x7f' ? fputs("\\u007f", stream) : fputc_unlocked(piece[i], stream)) == EOF)
            return -1;
    return 0;
}

char *json_to_text(const json_t *value, int indent)
{
    struct text text;
    size_t flags = JSON_INDENT(indent) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9);
    if (json_dump_callback(value, write_escaping_delete, text_start(&text), flags) != 0)
        stop(EXIT_BAD_DATA, "out of memory");
    fputc('\n', text.stream);
    return text_finish(&text);
}

void print_json(const json_t *value)
{
    char *text = json_to_text(value, 2);
    print_lines(text);
    free(text);
}

void print_shape(const json_t *shape)
{
    if (!json_is_array(shape)) {
        print("of any shape");
        return;
    }
    print("[");
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const json_t *dim = json_array_get(shape, axis);
        const char *separator = axis ? ", " : "";
        if (json_is_integer(dim))
            print("%s%lld", separator, json_integer_value(dim));
        else
            print("%s%s", separator, json_string_value(dim) ?: "?");
    }
    print("]");
}
