// Escapes and writes all that the command prints.
#define IS_TERMINAL_C
#include "support/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <ingot/output.h>

static atomic_int output_failure; // the errno of a failed write to standard output
static atomic_bool status_is_shown;

// A stream that was closed would give its number to the next file, which would then get the messages.
static void occupy_closed_streams(void)
{
    int descriptor = 0;
    do
        descriptor = open("/dev/null", O_RDONLY);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

void terminal_start(void)
{
    occupy_closed_streams();
    setvbuf(stderr, NULL, _IOLBF, 0);
    signal(SIGXFSZ, SIG_IGN); // so that a limit on the size of files is reported as a full disk is
}

static void flush_output(void)
{
    if (fflush(stdout) != 0)
        output_failure = errno;
}

void terminal_finish(void)
{
    flush_output();
    if (output_failure)
        stop(EXIT_BAD_DATA, "cannot write to standard output: %s", strerror(output_failure));
}

// ---- Escaping ----

static void write_plain(FILE *stream, const char *text)
{
    if (fputs(text, stream) == EOF && stream == stdout)
        output_failure = errno;
}

static _Noreturn void stop_without_memory(void)
{
    fputs("\ningot: out of memory\n", stderr);
    _Exit(EXIT_BAD_DATA);
}

// Frees the text, which is NULL if memory ran out.
static void write_escaped(FILE *stream, char *text)
{
    char *printable = NULL;
    if (!text || ingot_printable(text, &printable) != INGOT_OK)
        stop_without_memory();
    write_plain(stream, printable);
    ingot_free(printable);
    free(text);
}

static void write_formatted(FILE *stream, const char *format, va_list arguments)
{
    char *text = NULL;
    write_escaped(stream, vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

static void write_lines(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        write_escaped(stream, strndup(text, length));
        write_plain(stream, "\n");
        text += length + (text[length] != '\0');
    }
}

// ---- Standard output ----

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
    end_line();
}

void end_line(void)
{
    write_plain(stdout, "\n");
}

void print_lines(const char *text)
{
    write_lines(stdout, text);
}

void print_own_text(const char *text)
{
    write_plain(stdout, text);
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

// ---- Standard error ----

void show_status(const char *text)
{
    enum { DEFAULT_COLUMNS = 80 };
    // A line that wraps could not be rewritten.
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    flockfile(stderr);
    write_plain(stderr, "\r");
    write_escaped(stderr, strndup(text, (size_t)(window.ws_col ?: DEFAULT_COLUMNS) - 1));
    write_plain(stderr, "\033[K");
    fflush(stderr);
    funlockfile(stderr);
    status_is_shown = true;
}

void erase_status(void)
{
    if (atomic_exchange(&status_is_shown, false)) {
        write_plain(stderr, "\r\033[K");
        fflush(stderr);
    }
}

bool is_status_shown(void)
{
    return status_is_shown;
}

// Keeps other threads off standard error until funlockfile().
static void begin_note(const char *prefix)
{
    flockfile(stderr);
    erase_status();
    flush_output();
    write_plain(stderr, prefix);
}

static void write_note(const char *prefix, const char *format, va_list arguments)
{
    begin_note(prefix);
    write_formatted(stderr, format, arguments);
    write_plain(stderr, "\n");
    funlockfile(stderr);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note("ingot: ", format, arguments);
    va_end(arguments);
}

void note_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note("", format, arguments);
    va_end(arguments);
}

void stop(int exit_status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note("ingot: ", format, arguments);
    va_end(arguments);
    // Nothing is freed on the way out, so a leak checker's exit handler must not run.
    _Exit(exit_status);
}

void stop_unreadable(const char *path)
{
    stop(EXIT_BAD_DATA, "cannot read '%s': %s", path, strerror(errno));
}

void stop_with_api_message(int exit_status, const char *context)
{
    begin_note("ingot: ");
    if (context) {
        write_escaped(stderr, strdup(context));
        write_plain(stderr, ": ");
    }
    write_lines(stderr, ingot_error_message());
    _Exit(exit_status);
}
