// A libnvrtc that builds CUDA source for the CPU, with the C++ compiler and emulation.hpp.
#include <dlfcn.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock.h"

enum { COMPILATION_FAILED = 6 };

struct _nvrtcProgram { // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    char source[32], library[32];
};

static atomic_int compilations;

int mock_compilations(void)
{
    return compilations;
}

// A copy that is called libnvrtc.so.12 still knows the K80.
static bool is_older(void)
{
    Dl_info place;
    return dladdr(&compilations, &place) && strstr(place.dli_fname, "libnvrtc.so.12");
}

unsigned nvrtcVersion(int *major, int *minor)
{
    *major = is_older() ? 12 : 13;
    *minor = 999; // keeps its cubins apart from real ones in the cache
    return 0;
}

const char *nvrtcGetErrorString(unsigned code)
{
    return code ? "NVRTC_ERROR_COMPILATION" : "NVRTC_SUCCESS";
}

unsigned nvrtcGetNumSupportedArchs(int *count)
{
    *count = 3;
    return 0;
}

unsigned nvrtcGetSupportedArchs(int *architectures)
{
    architectures[0] = is_older() ? 37 : 80;
    architectures[1] = 87;
    architectures[2] = 90;
    return 0;
}

unsigned nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                            const char *const *headers, const char *const *header_names)
{
    if (!name || header_count || headers || header_names)
        abort();
    *program = malloc(sizeof **program);
    **program = (__typeof__(**program)){"/tmp/ingot-mock-XXXXXX", "/tmp/ingot-mock-XXXXXX"};
    close(mkstemp((*program)->library));
    FILE *file = fdopen(mkstemp((*program)->source), "w");
    fputs(source, file);
    static const char mark[] = "\nKERNEL ";
    for (const char *at = strstr(source, mark); at; at = strstr(at, mark)) {
        at += strlen(mark);
        fprintf(file, "\nEMULATE(%.*s)", (int)strcspn(at, "("), at);
    }
    fclose(file);
    return 0;
}

unsigned nvrtcDestroyProgram(nvrtcProgram *program)
{
    unlink((*program)->source);
    unlink((*program)->library);
    free(*program);
    return 0;
}

// A misaligned access traps, as it does on a GPU.
unsigned nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options)
{
    if (!option_count || strcmp(options[0], "--gpu-architecture=sm_90") != 0)
        abort();
    char *words[] = {"c++",
                     "-std=c++17",
                     "-w",
                     "-shared",
                     "-fPIC",
                     "-fno-gnu-unique",
                     "-fwrapv",
                     "-ffp-contract=off",
                     "-fsanitize=alignment",
                     "-fsanitize-undefined-trap-on-error",
                     "-include",
                     MOCK_EMULATION,
                     "-xc++",
                     program->source,
                     "-o",
                     program->library,
                     NULL};
    pid_t child;
    int status = 0;
    compilations++;
    if (posix_spawnp(&child, words[0], NULL, NULL, words, environ) || waitpid(child, &status, 0) < 0 ||
        status)
        return COMPILATION_FAILED;
    return 0;
}

static const char note[] = "see the C++ compiler's output";

unsigned nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    *size = sizeof note;
    return !program;
}

unsigned nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
    memcpy(log, note, sizeof note);
    return !program;
}

unsigned nvrtcGetPTXSize(nvrtcProgram program, size_t *size)
{
    return nvrtcGetProgramLogSize(program, size);
}

unsigned nvrtcGetPTX(nvrtcProgram program, char *ptx)
{
    return nvrtcGetProgramLog(program, ptx);
}

unsigned nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    struct stat status;
    if (stat(program->library, &status) != 0)
        abort();
    *size = sizeof *size + (size_t)status.st_size;
    return 0;
}

unsigned nvrtcGetCUBIN(nvrtcProgram program, char *cubin)
{
    size_t size;
    nvrtcGetCUBINSize(program, &size);
    size -= sizeof size;
    memcpy(cubin, &size, sizeof size);
    FILE *file = fopen(program->library, "rb");
    if (!file || fread(cubin + sizeof size, 1, size, file) != size)
        abort();
    return (unsigned)fclose(file);
}
