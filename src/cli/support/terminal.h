// The only way to standard output and standard error, and the end of the program on a failure.
//
// All that these calls print passes through ingot_printable(), so no text from a model or a file can carry an
// escape code. That also spells out a newline: a line ends only where a call says that it does.
#ifndef INGOT_CLI_SUPPORT_TERMINAL_H
#define INGOT_CLI_SUPPORT_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#include <ingot/ingot.h>
#include <jansson.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_BAD_DATA = 1, EXIT_BAD_USAGE = 2 };

void terminal_start(void);
void terminal_finish(void); // stops if anything could not be written to standard output

// ---- Standard output ----

void print(const char *format, ...) PRINTF_LIKE(1);
void print_line(const char *format, ...) PRINTF_LIKE(1);
void end_line(void);
void print_lines(const char *text);    // one of the C API's reports, whose newlines are its own
void print_own_text(const char *text); // a literal of this program's, which alone is not escaped
const char *plural(size_t count);

// ---- Standard error ----

void note(const char *format, ...) PRINTF_LIKE(1);      // a line that starts with the program's name
void note_line(const char *format, ...) PRINTF_LIKE(1); // one that does not
_Noreturn void stop(int exit_status, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void stop_unreadable(const char *path); // with the reason from errno

// With the C API's last message, which may take several lines, after the context if that is not NULL.
_Noreturn void stop_with_api_message(int exit_status, const char *context);

// A line that stays until the next of these calls or a note. Standard error must be a terminal.
void show_status(const char *text);
void erase_status(void);
bool is_status_shown(void);

#ifndef IS_TERMINAL_C
#undef stdout
#undef stderr
#undef printf
#undef dprintf
#pragma GCC poison stdout stderr printf vprintf dprintf puts putchar perror
#endif

#endif
