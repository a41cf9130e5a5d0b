// Finds NVRTC, and turns source into cubins with it.
#include "gpu/nvrtc.h"

const struct nvrtc *nvrtc_open(struct arena *arena, int driver_major, const char **problem)
{
    static const char *const names[] = {NVRTC_FUNCTIONS(DRIVER_NAME) NULL};
    static const char *const files[] = {"libnvrtc.so.13",
                                        "libnvrtc.so.12",
                                        "libnvrtc.so.11.2",
                                        "libnvrtc.so",
                                        "/usr/local/cuda/lib64/libnvrtc.so",
                                        NULL};
    int too_new = driver_major && driver_major < 13 ? 13 - (int)max_int(driver_major, 11) : 0;
    struct nvrtc *nvrtc = NEW(arena, struct nvrtc);
    *problem = driver_load(arena, files + too_new, names, &nvrtc->api);
    if (*problem) {
        *problem = arena_format(arena, "NVRTC, of the CUDA toolkit, is not installed (%s)", *problem);
        return NULL;
    }
    nvrtc->api.nvrtcVersion(&nvrtc->major, &nvrtc->minor);
    if (driver_major && nvrtc->major > driver_major) {
        *problem = arena_format(arena, "NVRTC %d.%d is too new for the driver, which is for CUDA %d",
                                nvrtc->major, nvrtc->minor, driver_major);
        return NULL;
    }
    return nvrtc;
}

int nvrtc_target(const struct nvrtc *nvrtc, struct arena *arena, int architecture)
{
    int count = 0, best = 0;
    nvrtc->api.nvrtcGetNumSupportedArchs(&count);
    int *targets = NEW_ARRAY(arena, int, count);
    nvrtc->api.nvrtcGetSupportedArchs(targets);
    for (int i = 0; i < count; i++)
        if (targets[i] / 10 == architecture / 10 && targets[i] <= architecture && targets[i] > best)
            best = targets[i];
    return best;
}

const char *nvrtc_describe(const struct nvrtc *nvrtc, struct arena *arena, int target)
{
    return arena_format(arena, "NVRTC %d.%d, sm_%d", nvrtc->major, nvrtc->minor, target);
}

struct compilation {
    const struct nvrtc_api *api;
    nvrtcProgram program;
};

static void destroy_program(void *argument)
{
    struct compilation *compilation = argument;
    compilation->api->nvrtcDestroyProgram(&compilation->program);
}

// It is followed by a NUL.
static struct bytes fetch(struct arena *arena, nvrtcProgram program,
                          unsigned (*get_size)(nvrtcProgram, size_t *), unsigned (*get)(nvrtcProgram, char *))
{
    size_t size = 0;
    get_size(program, &size);
    char *data = NEW_ARRAY(arena, char, size + 1);
    return (struct bytes){data, size && !get(program, data) ? size : 0};
}

struct device_binary nvrtc_compile(const struct nvrtc *nvrtc, struct arena *arena, int target,
                                   const char *source)
{
    const struct nvrtc_api *api = &nvrtc->api;
    const char *options[] = {arena_format(arena, "--gpu-architecture=sm_%d", target),
                             "--std=c++17",
                             "--device-as-default-execution-space",
                             "--fmad=false",
                             "--disable-warnings",
                             "--ptxas-options=--verbose"};
    struct compilation *compilation = NEW(arena, struct compilation);
    compilation->api = api;
    unsigned code = api->nvrtcCreateProgram(&compilation->program, source, "kernels.cu", 0, NULL, NULL);
    if (code)
        abandon(INGOT_INTERNAL, "NVRTC could not take a program: %s", api->nvrtcGetErrorString(code));
    arena_defer(arena, destroy_program, compilation);
    nvrtcProgram program = compilation->program;
    code = api->nvrtcCompileProgram(program, COUNT_OF(options), options);
    const char *log = fetch(arena, program, api->nvrtcGetProgramLogSize, api->nvrtcGetProgramLog).data;
    if (code)
        abandon(INGOT_INTERNAL, "NVRTC could not compile a kernel (%s): %.2000s",
                api->nvrtcGetErrorString(code), log);
    return (struct device_binary){
        .code = fetch(arena, program, api->nvrtcGetCUBINSize, api->nvrtcGetCUBIN),
        .assembly = fetch(arena, program, api->nvrtcGetPTXSize, api->nvrtcGetPTX).data,
        .log = log,
    };
}
