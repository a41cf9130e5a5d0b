// Safe printing, fatal errors and small JSON helpers.
#include "terminal.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

void terminal_start(void)
{
    // ONNX's names are UTF-8, whatever the user's locale is.
    setlocale(LC_CTYPE, "C.UTF-8");
    setvbuf(stderr, NULL, _IOLBF, 0);
}

size_t printable_length(const char *text)
{
    enum { LONGEST_CHARACTER = 4 };
    wchar_t character = 0;
    size_t length = mbrtowc(&character, text, strnlen(text, LONGEST_CHARACTER), &(mbstate_t){0});
    return length <= LONGEST_CHARACTER && iswprint((wint_t)character) ? length : 0;
}

void write_safely(FILE *stream, const char *text, bool allow_newlines)
{
    while (*text) {
        size_t length = allow_newlines && *text == '\n' ? 1 : printable_length(text);
        if (length)
            fwrite(text, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

static void write_formatted(FILE *stream, const char *format, va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0) {
        fputs("out of memory", stream);
        return;
    }
    // The library's messages may take several lines.
    write_safely(stream, text, stream == stderr);
    free(text);
}

void print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_formatted(stdout, format, arguments);
    va_end(arguments);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_formatted(stdout, format, arguments);
    va_end(arguments);
    putchar('\n');
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
}

void print_shape(const json_t *shape)
{
    if (!json_is_array(shape)) {
        print("of any shape");
        return;
    }
    putchar('[');
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const json_t *dim = json_array_get(shape, axis);
        const char *separator = axis ? ", " : "";
        if (json_is_integer(dim))
            print("%s%lld", separator, json_integer_value(dim));
        else
            print("%s%s", separator, json_string_value(dim) ?: "?");
    }
    putchar(']');
}

void print_bytes(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    print("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

static atomic_bool status_is_shown;

void show_status(const char *text)
{
    enum { DEFAULT_COLUMNS = 80 };
    // A line that wraps could not be rewritten.
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", (window.ws_col ?: DEFAULT_COLUMNS) - 1, text);
    fflush(stderr);
    status_is_shown = true;
}

void erase_status(void)
{
    if (atomic_exchange(&status_is_shown, false)) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
}

bool is_status_shown(void)
{
    return status_is_shown;
}

static void write_note(const char *format, va_list arguments)
{
    erase_status();
    fflush(stdout);
    fputs("ingot: ", stderr);
    write_formatted(stderr, format, arguments);
    fputc('\n', stderr);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note(format, arguments);
    va_end(arguments);
}

void stop(int exit_status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note(format, arguments);
    va_end(arguments);
    // Nothing is freed on the way out, so a leak checker's exit handler must not run.
    _Exit(exit_status);
}

void stop_unreadable(const char *path)
{
    stop(EXIT_BAD_DATA, "cannot read '%s': %s", path, strerror(errno));
}

void check(ingot_status status)
{
    if (status != INGOT_OK)
        stop(status == INGOT_BAD_ARGUMENT ? EXIT_BAD_USAGE : EXIT_BAD_DATA, "%s", ingot_error_message());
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

json_t *json_from_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    // JSON cannot hold broken UTF-8.
    char *escaped = NULL;
    size_t size = 0;
    FILE *stream = required(open_memstream(&escaped, &size));
    write_safely(stream, text, true);
    fclose(stream);
    string = required(json_string(escaped));
    free(escaped);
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
