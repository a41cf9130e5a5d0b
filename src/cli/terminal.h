// Printing, and ending the program on a failure. Text from a model or a file goes through these calls,
// which spell control characters and broken UTF-8 as \xNN.
#ifndef INGOT_CLI_TERMINAL_H
#define INGOT_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#include <ingot/ingot.h>
#include <jansson.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_BAD_DATA = 1, EXIT_BAD_USAGE = 2 };

void terminal_start(void);

// The bytes in the character at `text`, or 0 if it is not a printable one.
size_t printable_length(const char *text);

void write_safely(FILE *stream, const char *text, bool allow_newlines);
void print(const char *format, ...) PRINTF_LIKE(1);      // on standard output
void print_line(const char *format, ...) PRINTF_LIKE(1); // the same, and ends the line
void print_json(const json_t *value);
void print_shape(const json_t *shape); // an array of sizes and names, or null
void print_bytes(double bytes);

// A line on standard error.
void note(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void stop(int exit_status, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void stop_unreadable(const char *path); // with the reason from errno

// A line on standard error, which must be a terminal, that stays until the next of these calls or a note.
void show_status(const char *text);
void erase_status(void);
bool is_status_shown(void);

// Stops with the library's message unless the status is INGOT_OK.
void check(ingot_status status);

// These stop when memory runs out.
void *required(void *allocation) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); // zeroed
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
json_t *json_from_text(const char *text);
json_t *json_from_library(char *text); // parses it and frees it
json_t *json_from_shape(const ingot_tensor *tensor);

// Members of an object, or "" and 0 if they are absent.
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);

#endif
