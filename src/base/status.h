// How a public call reports its error.
#ifndef INGOT_BASE_STATUS_H
#define INGOT_BASE_STATUS_H

#include "base/error.h"

// Keeps the error for ingot_error_message() and ingot_error_code(), clears it and returns its status.
ingot_status api_fail(struct error *error);
ingot_status api_refuse(int code, const char *format, ...) PRINTF_LIKE(2);

static inline ingot_status api_result(bool done, struct error *error)
{
    return done ? INGOT_OK : api_fail(error);
}

#endif
