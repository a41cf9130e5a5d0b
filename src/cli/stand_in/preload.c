// What `ingot exec` preloads: ONNX Runtime's entry points, which open libingot_onnxruntime.so on first use.
//
// That library is not itself preloaded, because the codecs that it needs would then come before a program's
// own copies, such as Pillow's, and every shell and compiler that the program starts would load them too.
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { EXIT_CANNOT_LOAD = 127 }; // as the loader ends a program that lacks a library

static void *library;

static void open_library(void)
{
    Dl_info self;
    const char *slash = dladdr(&library, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/../../libingot_onnxruntime.so", (int)(slash - self.dli_fname),
             self.dli_fname);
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
