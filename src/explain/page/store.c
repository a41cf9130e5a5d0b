// Writes entries, and finds those that it has already.
#include "explain/page/store.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"

enum { MOST_FIELDS = 16 };

static int finish_entry(struct store *store)
{
    int *place = map_number(store->text.arena, &store->places, store->entry.data, store->entry.length);
    if (*place < 0) {
        *place = (int)store->places.count - 1;
        text_append(&store->text, ",", *place > 0);
        text_append(&store->text, store->entry.data, store->entry.length);
    }
    store->entry.length = 0;
    return *place;
}

static int store_literal(struct store *store, const char *json)
{
    text_append(&store->entry, json, strlen(json));
    return finish_entry(store);
}

int store_text(struct store *store, const char *text)
{
    if (!text)
        return store_literal(store, "null");
    text_append(&store->entry, "\"", 1);
    for (text = printable(store->text.arena, text); *text;) {
        size_t plain = strcspn(text, "\"\\<");
        text_append(&store->entry, text, plain);
        text += plain;
        if (*text)
            text_add(&store->entry, "\\u%04x", *text++);
    }
    return store_literal(store, "\"");
}

// Jansson writes a point whatever the program's locale is.
int store_number(struct store *store, double number)
{
    if (number >= 0 && number < INT_MAX && number == floor(number))
        return -1 - (int)number;
    if (!isfinite(number))
        return store_literal(store, "null");
    struct arena *arena = store->text.arena;
    return store_literal(store, serialize_json(arena, keep_json(arena, json_real(number)), 0));
}

// These are most of a page, and printf() would take a fifth of its time.
static void add_reference(struct store *store, char before, int reference)
{
    char text[sizeof ",-2147483648"], *start = text + sizeof text;
    for (int rest = abs(reference); rest || start == text + sizeof text; rest /= 10)
        *--start = (char)('0' + rest % 10);
    if (reference < 0)
        *--start = '-';
    *--start = before;
    text_append(&store->entry, start, (size_t)(text + sizeof text - start));
}

static void add_references(struct store *store, const int *items, int count)
{
    for (int i = 0; i < count; i++)
        add_reference(store, i ? ',' : '[', items[i]);
    text_append(&store->entry, count ? "]" : "[]", count ? 1 : 2);
}

int store_list(struct store *store, const int *items, int count)
{
    add_references(store, items, count);
    return finish_entry(store);
}

int store_texts(struct store *store, const char *const *texts, int count)
{
    int *items = NEW_ARRAY(store->text.arena, int, count);
    for (int i = 0; i < count; i++)
        items[i] = store_text(store, texts[i]);
    return store_list(store, items, count);
}

static int store_members(struct store *store, int keys, const int *values, int count)
{
    text_append(&store->entry, "{", 1);
    add_reference(store, '"', keys);
    text_append(&store->entry, "\":", 2);
    add_references(store, values, count);
    return store_literal(store, "}");
}

int store_record(struct store *store, const struct field *fields, int count)
{
    const char *names[MOST_FIELDS] = {0};
    int values[MOST_FIELDS] = {0};
    for (int i = 0; i < count; i++) {
        names[i] = fields[i].name;
        values[i] = fields[i].value;
    }
    int *keys = map_number(store->text.arena, &store->keys, names, (size_t)count * sizeof *names);
    if (*keys < 0)
        *keys = store_texts(store, names, count);
    return store_members(store, *keys, values, count);
}

int store_json(struct store *store, const json_t *value)
{
    if (json_is_number(value))
        return store_number(store, json_number_value(value));
    if (json_is_boolean(value))
        return store_literal(store, json_is_true(value) ? "true" : "false");
    if (!json_is_array(value) && !json_is_object(value))
        return store_text(store, json_string_value(value));
    int count = (int)(json_array_size(value) + json_object_size(value));
    int *keys = NEW_ARRAY(store->text.arena, int, 2 * count), *items = keys + count;
    void *member = json_object_iter((json_t *)value);
    for (int i = 0; i < count; i++, member = json_object_iter_next((json_t *)value, member)) {
        keys[i] = member ? store_text(store, json_object_iter_key(member)) : 0;
        items[i] =
            store_json(store, member ? json_object_iter_value(member) : json_array_get(value, (size_t)i));
    }
    if (json_is_array(value))
        return store_list(store, items, count);
    return store_members(store, store_list(store, keys, count), items, count);
}
