// Errors: a status and a message, either returned or carried up by unwinding.
//
// The runtime returns them. The compiler keeps all its memory in arenas, so it has nothing to clean up on
// the way out: it calls throw_error(), which unwinds to the nearest try_call().
#ifndef INGOT_BASE_ERROR_H
#define INGOT_BASE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>

#include <ingot/ingot.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

// Starts as {0}. Whoever declares one calls error_clear() after a failure.
struct error {
    ingot_status status;
    char *message;
    int code;  // an ingot_code, or just the status
    int image; // 1 more than the place in a run's list of the image that is at fault, or 0
};

// Replaces the error. `code` is a status or an ingot_code; the status that it has already keeps its code. The
// arguments may refer to its present message. Returns false, for `return fail(...)`.
bool fail(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
bool fail_no_memory(struct error *error);

// Puts "<context>: " in front of the message. Returns false.
bool error_context(struct error *error, const char *format, ...) PRINTF_LIKE(2);

const char *error_message(const struct error *error); // never NULL
int error_code(const struct error *error);
void error_clear(struct error *error);

// Runs work(argument). Returns false, with the error set, if it called throw_error(). Calls nest.
bool try_call(void (*work)(void *argument), void *argument, struct error *error);

// Only inside try_call(), on the same thread.
_Noreturn void throw_error(int code, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void rethrow(struct error *error); // takes over the error's message

#endif
