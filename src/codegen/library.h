// Shared libraries of generated functions.
#ifndef INGOT_CODEGEN_LIBRARY_H
#define INGOT_CODEGEN_LIBRARY_H

#include "base/arena.h"
#include "runtime/nest_call.h"

// Keeps it loaded until the arena is freed. Returns NULL on failure, and dlerror() says why.
void *library_open(struct arena *arena, const char *path);

// NULL if there is no such function, or no library.
nest_function *library_function(void *library, const char *name);

#endif
