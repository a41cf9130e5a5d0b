// Memory that becomes the caller's, for ingot_free().
#ifndef INGOT_MEMORY_PUBLIC_H
#define INGOT_MEMORY_PUBLIC_H

#include "base/status.h"

void *public_alloc(size_t bytes); // aligned to 64 bytes; NULL if there is none
size_t public_capacity(const void *memory);
ingot_status public_text(const char *text, char **copy);
void public_drop_spares(void); // gives the blocks that were kept for reuse back to the system

#endif
