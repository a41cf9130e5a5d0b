// Loading generated code.
#include "codegen/library.h"

#include <dlfcn.h>

static void close_library(void *library)
{
    dlclose(library);
}

void *library_open(struct arena *arena, const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library)
        arena_defer(arena, close_library, library);
    return library;
}

nest_function *library_function(void *library, const char *name)
{
    return library ? (nest_function *)dlsym(library, name) : NULL;
}
