// Short forms of the calls of Jansson.
#include "support/json.h"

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

json_t *json_from_api(char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_ALLOW_NUL, &error);
    ingot_free(text);
    if (!value)
        stop(EXIT_BAD_DATA, "cannot read the C API's report: %s", error.text);
    return value;
}

void put_member(json_t *object, const char *key, json_t *value)
{
    json_auto_t *name = json_from_text(key);
    json_object_set_new(object, json_string_value(name), value);
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

size_t count_at(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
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
