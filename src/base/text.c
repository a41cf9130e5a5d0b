// Appending to text.
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void reserve(struct text *text, size_t extra)
{
    if (text->length + extra < text->capacity)
        return;
    size_t capacity = 2 * (text->length + extra) + 64;
    char *data = arena_alloc(text->arena, capacity, 1);
    if (text->length)
        memcpy(data, text->data, text->length);
    text->data = data;
    text->capacity = capacity;
}

void text_append(struct text *text, const char *data, size_t length)
{
    reserve(text, length);
    if (length)
        memcpy(text->data + text->length, data, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        throw_error(INGOT_LIMIT, "a piece of text is too long");
    reserve(text, (size_t)length);
    vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    text->length += (size_t)length;
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

const char *format_sizes(char buffer[SHAPE_TEXT_BYTES], int count, const int64_t *sizes)
{
    enum { ROOM_FOR_ONE = 32 };
    int length = snprintf(buffer, SHAPE_TEXT_BYTES, "[");
    int shown = 0;
    for (; shown < count && length < SHAPE_TEXT_BYTES - ROOM_FOR_ONE; shown++)
        length += snprintf(buffer + length, ROOM_FOR_ONE, "%s%" PRId64, shown ? ", " : "", sizes[shown]);
    snprintf(buffer + length, (size_t)(SHAPE_TEXT_BYTES - length), "%s]", shown < count ? ", ..." : "");
    return buffer;
}

void add_word(struct words *words, const char *format, ...)
{
    struct text word = {.arena = words->arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&word, format, arguments);
    va_end(arguments);
    LIST_PUSH(words->arena, &words->list, text_string(&word));
}

void add_words(struct words *words, const char *const *more)
{
    for (; *more; more++)
        LIST_PUSH(words->arena, &words->list, *more);
}

const char *join_words(const struct words *words)
{
    struct text joined = {.arena = words->arena};
    for (int i = 0; i < words->list.count; i++)
        text_add(&joined, "%s%s", i ? " " : "", words->list.items[i]);
    return text_string(&joined);
}
