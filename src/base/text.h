// Text, and lists of texts, that grow in an arena.
#ifndef INGOT_BASE_TEXT_H
#define INGOT_BASE_TEXT_H

#include <stdint.h>

#include "base/arena.h"

// Starts as {.arena = arena}.
struct text {
    struct arena *arena;
    char *data;
    size_t length, capacity;
};

void text_append(struct text *text, const char *data, size_t length);
void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(struct text *text, const char *format, va_list arguments);
const char *text_string(const struct text *text); // never NULL

// A command line, or another list of strings. Starts as {.arena = arena}.
struct words {
    struct arena *arena;
    LIST(const char *) list;
};

void add_word(struct words *words, const char *format, ...) PRINTF_LIKE(2);
void add_words(struct words *words, const char *const *more); // up to a NULL
#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})
const char *join_words(const struct words *words); // with spaces

// Writes sizes as "[1, 3, 224]" into `buffer`, cut short if need be, and returns it.
enum { SHAPE_TEXT_BYTES = 256 };
const char *format_sizes(char buffer[SHAPE_TEXT_BYTES], int count, const int64_t *sizes);

#endif
