// Each thread's last error, and the small calls of the public API.
#include "base/status.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/printable.h"
#include "base/types.h"

// A key, since a thread-local variable would tie a compiled model to the dynamic loader, and free nothing.
static pthread_key_t key;
static bool has_key;
static struct error no_error, no_memory = {.status = INGOT_NO_MEMORY};

static struct error *last_error(void)
{
    return (has_key ? pthread_getspecific(key) : NULL) ?: &no_error;
}

static void forget(void *error)
{
    if (error == &no_error || error == &no_memory)
        return;
    error_clear(error);
    free(error);
}

__attribute__((constructor(101))) static void create_key(void)
{
    has_key = pthread_key_create(&key, forget) == 0;
}

// A process has only a thousand keys, and may load Ingot any number of times.
__attribute__((destructor(101))) static void delete_key(void)
{
    forget(last_error());
    if (has_key)
        pthread_key_delete(key);
    has_key = false;
}

ingot_status api_fail(struct error *error)
{
    struct error *previous = last_error(), *kept = malloc(sizeof *kept);
    if (kept)
        *kept = *error;
    else
        error_clear(error);
    *error = (struct error){0};
    kept = kept ?: &no_memory;
    ingot_status status = kept->status;
    forget(has_key && pthread_setspecific(key, kept) == 0 ? previous : kept);
    return status;
}

ingot_status api_refuse(int code, const char *format, ...)
{
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    message = vasprintf(&message, format, arguments) < 0 ? NULL : printable_message(message);
    va_end(arguments);
    return api_fail(
        &(struct error){message ? INGOT_STATUS_OF(code) : INGOT_NO_MEMORY, message, .code = code});
}

const char *ingot_error_message(void)
{
    return error_message(last_error());
}

int ingot_error_code(void)
{
    return error_code(last_error());
}

int ingot_error_image(void)
{
    return last_error()->image - 1;
}

const char *ingot_version(void)
{
    return INGOT_VERSION;
}

const char *ingot_type_name(ingot_type type)
{
    return type_name(type);
}

size_t ingot_type_size(ingot_type type)
{
    return type_size(type);
}
