// Calls that stop the program when they fail, so that their callers need no checks.
#ifndef INGOT_CLI_SUPPORT_CHECKED_H
#define INGOT_CLI_SUPPORT_CHECKED_H

#include <ingot/output.h>

#include "support/terminal.h"

// Marks a local pointer that is freed at the end of its block, as a json_auto_t is.
#define AUTO_FREE __attribute__((cleanup(free_pointer)))
void free_pointer(void *address);

// Stops with the C API's message unless the status is INGOT_OK.
void check(ingot_status status);

// These stop when memory runs out.
void *required(void *allocation) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); // zeroed
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

// Text that is written piece by piece, to `stream`. It must stay where it is until it is finished.
struct text {
    FILE *stream;
    char *data;
    size_t length;
};

FILE *text_start(struct text *text);
char *text_finish(struct text *text) __attribute__((returns_nonnull)); // for free()

// The value of an option. Stops with the option's name for any other text.
int64_t parse_integer(const char *option, const char *text, int64_t least, int64_t most);

// Writes the file whole, and frees the text.
ingot_status save_text(const char *path, char *text);

double seconds_now(void);

#endif
