// What crosses the public API besides models: error messages, and memory that becomes the caller's.
#ifndef INGOT_BASE_STATUS_H
#define INGOT_BASE_STATUS_H

#include "base/error.h"

// Keeps the message for ingot_error_message(), clears the error and returns its status.
ingot_status api_fail(struct error *error);
ingot_status api_refuse(ingot_status status, const char *format, ...) PRINTF_LIKE(2);

// Memory for ingot_free(), aligned to 64 bytes. NULL if there is none.
void *public_alloc(size_t bytes);
size_t public_capacity(const void *memory);
ingot_status public_text(const char *text, char **copy);
void public_drop_spares(void); // gives the blocks that were kept for reuse back to the system

#endif
