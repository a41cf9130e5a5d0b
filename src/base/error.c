// Error messages, and the unwinding behind try_call() and throw_error().
#include "base/error.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/printable.h"

struct catcher {
    jmp_buf target;
    struct error *error;
};

static _Thread_local struct catcher *nearest;

static char *format_message(const char *format, va_list arguments)
{
    char *message = NULL;
    return vasprintf(&message, format, arguments) < 0 ? NULL : printable_message(message);
}

static void replace(struct error *error, int code, char *message)
{
    free(error->message);
    if (!message || code != (int)error->status)
        error->code = message ? code : INGOT_NO_MEMORY;
    error->status = message ? INGOT_STATUS_OF(code) : INGOT_NO_MEMORY;
    error->message = message;
}

bool fail(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    replace(error, code, format_message(format, arguments));
    va_end(arguments);
    return false;
}

bool fail_no_memory(struct error *error)
{
    replace(error, INGOT_NO_MEMORY, NULL);
    return false;
}

bool error_context(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *context = format_message(format, arguments);
    va_end(arguments);
    if (context)
        fail(error, error->status, "%s: %s", context, error_message(error));
    free(context);
    return false;
}

int error_code(const struct error *error)
{
    return INGOT_STATUS_OF(error->code) == error->status ? error->code : (int)error->status;
}

const char *error_message(const struct error *error)
{
    if (error->message)
        return error->message;
    return error->status == INGOT_OK ? "" : "out of memory";
}

void error_clear(struct error *error)
{
    free(error->message);
    *error = (struct error){0};
}

bool try_call(void (*work)(void *argument), void *argument, struct error *error)
{
    struct catcher *const outer = nearest;
    struct catcher catcher = {.error = error};
    nearest = &catcher;
    if (setjmp(catcher.target)) {
        nearest = outer;
        return false;
    }
    work(argument);
    nearest = outer;
    return true;
}

void throw_error(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    replace(nearest->error, code, format_message(format, arguments));
    va_end(arguments);
    longjmp(nearest->target, 1);
}

void rethrow(struct error *error)
{
    struct error moved = *error;
    *error = (struct error){0};
    replace(nearest->error, error_code(&moved), moved.message);
    longjmp(nearest->target, 1);
}
