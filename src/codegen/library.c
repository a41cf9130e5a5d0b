// Loading generated code.
#include "codegen/library.h"

#include <dlfcn.h>

#include "base/fork.h"

// A child forked in the middle of dlopen() or dlclose() could load nothing more.
static void close_library(void *library)
{
    forks_postpone();
    dlclose(library);
    forks_allow();
}

void *library_open(struct arena *arena, const char *path)
{
    forks_postpone();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    forks_allow();
    if (library)
        arena_defer(arena, close_library, library);
    return library;
}

nest_function *library_function(void *library, const char *name)
{
    return library ? (nest_function *)dlsym(library, name) : NULL;
}
