// The public structs that begin with `struct_size` and only ever grow at the end.
#ifndef INGOT_BASE_VERSIONED_H
#define INGOT_BASE_VERSIONED_H

#include "base/error.h"

// Copies a caller's struct, which may be NULL or come from an older or newer header, over the defaults in
// `known`. A field that is newer than Ingot must be zero. `initializer` is the macro that the caller
// should start from, for messages. `known` keeps its own struct_size.
bool read_versioned(void *known, size_t known_size, const void *given, const char *initializer,
                    struct error *error);

// The same, for use inside try_call().
void read_versioned_or_throw(void *known, size_t known_size, const void *given, const char *initializer);

#endif
