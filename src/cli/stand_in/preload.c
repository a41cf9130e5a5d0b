// What `ingot exec` preloads: ONNX Runtime's entry points, which open libingot_onnxruntime.so on first use,
// and a dlopen() that leads to them.
//
// That library is not itself preloaded, because the codecs that it needs would then come before a program's
// own copies, such as Pillow's, and every shell and compiler that the program starts would load them too.
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { EXIT_CANNOT_LOAD = 127 }; // as the loader ends a program that lacks a library

static void *library;

// Not inlined, since a function whose variables' addresses are taken makes no tail call.
__attribute__((noinline)) static const char *own_path(void)
{
    Dl_info self;
    return dladdr(&library, &self) ? self.dli_fname : "";
}

static void open_library(void)
{
    const char *own = own_path(), *slash = strrchr(own, '/');
    if (!slash)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/../../libingot_onnxruntime.so", (int)(slash - own), own);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void *entry(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "ingot exec: cannot load %s: %s\n", name, dlerror() ?: "its library is missing");
        _exit(EXIT_CANNOT_LOAD);
    }
    return function;
}

EXPORTED const void *OrtGetApiBase(void)
{
    const void *(*function)(void) = entry(__func__);
    return function();
}

EXPORTED void *OrtSessionOptionsAppendExecutionProvider_CPU(void *options, int use_arena)
{
    void *(*function)(void *, int) = entry(__func__);
    return function(options, use_arena);
}

EXPORTED void *OrtSessionOptionsAppendExecutionProvider_CUDA(void *options, int device)
{
    void *(*function)(void *, int) = entry(__func__);
    return function(options, device);
}

// ---- Programs that open the library by its path, as the bindings for C# and Go do ----

typedef void *opener(const char *path, int flags);

static bool is_onnxruntime(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    name += strncmp(name, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    return strncmp(name, "onnxruntime.so", strlen("onnxruntime.so")) == 0;
}

// The system searches the run path of whoever calls, so the last call must compile to a jump.
EXPORTED void *dlopen(const char *file, int mode)
{
    opener *next = (opener *)dlsym(RTLD_NEXT, "dlopen");
    if (file && is_onnxruntime(file)) {
        next(file, mode); // a library that is opened later may need it by its soname, as Java's does
        file = own_path();
    }
    return next(file, mode);
}
