// Checked calls of Jansson.
#include "io/json.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "base/text.h"

// Jansson would do this on first use, and a child forked in the middle of it would wait for ever.
__attribute__((constructor)) static void seed_hashes(void)
{
    json_object_seed(0);
}

static void require_memory(bool succeeded)
{
    if (!succeeded)
        throw_error(INGOT_NO_MEMORY, "out of memory");
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    char *repaired = string ? NULL : calloc(strlen(text) + 1, strlen("\\xff"));
    if (!repaired)
        return string;
    for (char *end = repaired; *text; text += utf8_length(text) ?: 1)
        end = utf8_length(text) ? mempcpy(end, text, (size_t)utf8_length(text))
                                : end + sprintf(end, "\\x%02x", (unsigned char)*text);
    string = json_string(repaired);
    free(repaired);
    return string;
}

static void release(void *value)
{
    json_decref(value);
}

json_t *keep_json(struct arena *arena, json_t *value)
{
    require_memory(value);
    arena_defer(arena, release, value);
    return value;
}

// Jansson's calls take over a value even when they fail, and fail on a NULL key or value.
json_t *set_member(json_t *object, const char *key, json_t *value)
{
    json_t *repaired = json_text(key);
    int status = json_object_set_new(object, json_string_value(repaired), value);
    json_decref(repaired);
    require_memory(status == 0);
    return value;
}

json_t *add_item(json_t *list, json_t *value)
{
    require_memory(json_array_append_new(list, value) == 0);
    return value;
}

json_t *add_list(json_t *object, const char *key)
{
    return set_member(object, key, json_array());
}

void set_text(json_t *object, const char *key, const char *text)
{
    set_member(object, key, json_text(text));
}

void set_integer(json_t *object, const char *key, json_int_t number)
{
    set_member(object, key, json_integer(number));
}

void set_members(json_t *object, json_t *members)
{
    require_memory(json_object_update_new(object, members) == 0);
}

void add_to_member(json_t *object, const char *key, json_int_t amount)
{
    json_t *repaired = json_text(key);
    require_memory(repaired);
    json_int_t sum = json_integer_value(json_object_get(object, json_string_value(repaired)));
    json_decref(repaired);
    set_integer(object, key, __builtin_add_overflow(sum, amount, &sum) ? INT64_MAX : sum);
}

// json_dumps() of Jansson 2.14 leaves out part of a key if its buffer cannot grow just then.
const char *serialize_json(struct arena *arena, const json_t *value, size_t flags)
{
    flags |= JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9);
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = arena_alloc(arena, length + 1, 1);
    require_memory(length && json_dumpb(value, text, length, flags) == length);
    if (!strchr(text, '\x7f'))
        return text;
    // DEL is the one control that Jansson leaves as it is.
    struct text escaped = {.arena = arena};
    for (char *found; (found = strchr(text, '\x7f')); text = found + 1)
        text_add(&escaped, "%.*s\\u007F", (int)(found - text), text);
    text_add(&escaped, "%s", text);
    return text_string(&escaped);
}
