// Each thread's last error, and the small calls of the public API.
#include "base/status.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/printable.h"
#include "base/types.h"

static pthread_key_t message_key; // frees a thread's message when it ends
static bool has_key;
static _Thread_local struct error last;

__attribute__((constructor)) static void create_key(void)
{
    has_key = pthread_key_create(&message_key, free) == 0;
}

// A process has only a thousand keys, and may load the library any number of times.
__attribute__((destructor)) static void delete_key(void)
{
    if (has_key)
        pthread_key_delete(message_key);
    has_key = false;
    error_clear(&last);
}

ingot_status api_fail(struct error *error)
{
    error_clear(&last);
    last = *error;
    *error = (struct error){0};
    if (has_key)
        pthread_setspecific(message_key, last.message);
    return last.status;
}

ingot_status api_refuse(ingot_status status, const char *format, ...)
{
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    message = vasprintf(&message, format, arguments) < 0 ? NULL : printable_message(message);
    va_end(arguments);
    return api_fail(&(struct error){message ? status : INGOT_NO_MEMORY, message});
}

const char *ingot_error_message(void)
{
    return error_message(&last);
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
