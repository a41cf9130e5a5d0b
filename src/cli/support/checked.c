// Stops at a failed call of the C API, a failed allocation or a bad number.
#include "support/checked.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void check(ingot_status status)
{
    if (status != INGOT_OK)
        stop_with_api_message(status == INGOT_BAD_ARGUMENT ? EXIT_BAD_USAGE : EXIT_BAD_DATA, NULL);
}

void free_pointer(void *address)
{
    free(*(void **)address);
}

void *required(void *allocation)
{
    if (!allocation)
        stop(EXIT_BAD_DATA, "out of memory");
    return allocation;
}

void *allocate(size_t count, size_t size)
{
    return required(calloc(count ? count : 1, size));
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return required(length < 0 ? NULL : text);
}

FILE *text_start(struct text *text)
{
    *text = (struct text){0};
    text->stream = required(open_memstream(&text->data, &text->length));
    return text->stream;
}

char *text_finish(struct text *text)
{
    bool is_whole = !ferror(text->stream);
    return required(fclose(text->stream) == 0 && is_whole ? text->data : NULL);
}

int64_t parse_integer(const char *option, const char *text, int64_t least, int64_t most)
{
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most)
        stop(EXIT_BAD_USAGE, "%s expects a whole number from %lld to %lld, but got '%s'", option,
             (long long)least, (long long)most, text);
    return value;
}

ingot_status save_text(const char *path, char *text)
{
    AUTO_FREE char *saved = text;
    return ingot_file_write(path, saved, strlen(saved));
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
