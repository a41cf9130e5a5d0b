// Finds NVRTC, and turns source into cubins with it.
#include "gpu/drivers/nvrtc.h"

#include "os/environment.h"
#include "os/shared_object.h"

// Newest first, each by the loader's search and then in the toolkit. The list ends with NULL.
static const char *const *list_files(struct arena *arena, int driver_major)
{
    static const struct {
        int major;
        const char *name;
    } versions[] = {
        {13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}, {11, "libnvrtc.so.11.2"}, {0, "libnvrtc.so"}};
    const char *home = environment_value("CUDA_HOME") ?: "/usr/local/cuda";
    const char **files = NEW_ARRAY(arena, const char *, 2 * COUNT_OF(versions) + 1), **next = files;
    for (int i = 0; i < COUNT_OF(versions); i++) {
        if (driver_major && versions[i].major > driver_major)
            continue;
        *next++ = versions[i].name;
        *next++ = arena_format(arena, "%s/lib64/%s", home, versions[i].name);
    }
    return files;
}

// NVRTC opens its other half by name when it first compiles, and the toolkit's does not look beside itself.
static void open_builtins(struct arena *arena, const struct nvrtc *nvrtc)
{
    const char *path = shared_object_holding((void *)nvrtc->api.nvrtcVersion);
    if (path)
        shared_object_open_installed(arena, arena_format(arena, "%s/libnvrtc-builtins.so.%d.%d",
                                                         folder_of(arena, path), nvrtc->major, nvrtc->minor));
}

// A cubin for an earlier GPU of the same generation may not load: the sm_72 and the sm_87 are Tegras, whose
// cubins serve no desktop GPU. PTX serves every later GPU.
static const char *choose_target(const struct nvrtc *nvrtc, struct arena *arena, int architecture)
{
    int count = 0, best = 0;
    nvrtc->api.nvrtcGetNumSupportedArchs(&count);
    int *targets = NEW_ARRAY(arena, int, count);
    nvrtc->api.nvrtcGetSupportedArchs(targets);
    for (int i = 0; i < count; i++)
        if (targets[i] <= architecture && targets[i] > best)
            best = targets[i];
    return best ? arena_format(arena, "%s_%d", best == architecture ? "sm" : "compute", best) : NULL;
}

// A new NVRTC drops old GPUs, so an older one that is installed beside it may serve them.
const struct nvrtc *nvrtc_open(struct arena *arena, int driver_major, int architecture, const char **problem)
{
    static const char *const names[] = {NVRTC_FUNCTIONS(DRIVER_NAME) NULL};
    const struct nvrtc *newest = NULL;
    const char *absence = NULL, *mismatch = NULL;
    for (const char *const *file = list_files(arena, driver_major); *file; file++) {
        struct nvrtc *nvrtc = NEW(arena, struct nvrtc);
        const char *failure = driver_load(arena, *file, names, &nvrtc->api);
        absence = absence ?: failure;
        if (failure)
            continue;
        nvrtc->api.nvrtcVersion(&nvrtc->major, &nvrtc->minor);
        if (driver_major && nvrtc->major > driver_major) {
            mismatch = arena_format(arena, "NVRTC %d.%d is too new for the driver, which is for CUDA %d",
                                    nvrtc->major, nvrtc->minor, driver_major);
            continue;
        }
        nvrtc->target = choose_target(nvrtc, arena, architecture);
        if (nvrtc->target) {
            open_builtins(arena, nvrtc);
            return nvrtc;
        }
        newest = newest ?: nvrtc;
    }
    if (!newest)
        *problem =
            mismatch
                ?: arena_format(arena,
                                "NVRTC was not found: install it, or set CUDA_HOME to the CUDA toolkit (%s)",
                                absence);
    return newest;
}

const char *nvrtc_describe(const struct nvrtc *nvrtc, struct arena *arena)
{
    return arena_format(arena, "NVRTC %d.%d, %s", nvrtc->major, nvrtc->minor, nvrtc->target);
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

struct device_binary nvrtc_compile(const struct nvrtc *nvrtc, struct arena *arena, const char *source)
{
    const struct nvrtc_api *api = &nvrtc->api;
    const char *options[] = {arena_format(arena, "--gpu-architecture=%s", nvrtc->target),
                             "--std=c++17",
                             "--device-as-default-execution-space",
                             "--fmad=false",
                             "--disable-warnings",
                             "--ptxas-options=--verbose"};
    struct compilation *compilation = NEW(arena, struct compilation);
    compilation->api = api;
    unsigned code = api->nvrtcCreateProgram(&compilation->program, source, "kernels.cu", 0, NULL, NULL);
    if (code)
        throw_error(INGOT_INTERNAL, "NVRTC could not take a program: %s", api->nvrtcGetErrorString(code));
    arena_defer(arena, destroy_program, compilation);
    nvrtcProgram program = compilation->program;
    code = api->nvrtcCompileProgram(program, COUNT_OF(options), options);
    const char *log = fetch(arena, program, api->nvrtcGetProgramLogSize, api->nvrtcGetProgramLog).data;
    if (code)
        throw_error(INGOT_INTERNAL, "NVRTC could not compile a kernel (%s): %.2000s",
                    api->nvrtcGetErrorString(code), log);
    struct bytes cubin = fetch(arena, program, api->nvrtcGetCUBINSize, api->nvrtcGetCUBIN);
    struct bytes ptx = fetch(arena, program, api->nvrtcGetPTXSize, api->nvrtcGetPTX); // its size counts a NUL
    return (struct device_binary){.code = cubin.size ? cubin : ptx, .assembly = ptx.data, .log = log};
}
