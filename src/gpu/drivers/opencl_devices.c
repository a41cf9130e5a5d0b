// Finds the OpenCL devices of every platform.
#include <string.h>

#include "gpu/drivers/opencl.h"
#include "os/environment.h"

struct opencl_api opencl;

enum { MOST_PLATFORMS = 16, TEXT_BYTES = 1024 };

// An answer of 4 or 8 bytes, or 0 if there is none.
static uint64_t ask_number(cl_device_id id, uint32_t question)
{
    union {
        uint32_t narrow;
        uint64_t wide;
    } answer = {.wide = 0};
    size_t size = 0;
    opencl.clGetDeviceInfo(id, question, sizeof answer, &answer, &size);
    return size == sizeof answer.narrow ? answer.narrow : answer.wide;
}

static const char *ask_text(struct arena *arena, cl_device_id id, uint32_t question)
{
    char text[TEXT_BYTES] = "";
    opencl.clGetDeviceInfo(id, question, sizeof text - 1, text, NULL);
    return arena_text(arena, text);
}

// Blocks lie along the first axis of a work-group, which may have a lower limit than the whole.
static int most_threads(cl_device_id id)
{
    enum { MOST_AXES = 16 };
    size_t sides[MOST_AXES] = {0};
    opencl.clGetDeviceInfo(id, K_CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides, NULL);
    return (int)min_int((int64_t)sides[0], (int64_t)ask_number(id, K_CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

static const char *why_unfit(struct arena *arena, cl_device_id id)
{
    const char *version = ask_text(arena, id, K_CL_DEVICE_VERSION);
    if (strcmp(version, "OpenCL 1.2") < 0)
        return "is older than OpenCL 1.2";
    if (!ask_number(id, K_CL_DEVICE_COMPILER_AVAILABLE))
        return "has no compiler";
    if (most_threads(id) < LEAST_THREADS)
        return arena_format(arena, "takes work-groups of fewer than %d items", LEAST_THREADS);
    if (ask_number(id, K_CL_DEVICE_MAX_PARAMETER_SIZE) < LEAST_ARGUMENT_BYTES)
        return arena_format(arena, "takes fewer than %d bytes of arguments", LEAST_ARGUMENT_BYTES);
    return NULL;
}

// Asking PoCL for a binary makes it compile every kernel, used or not, and it has a cache of its own.
static bool keeps_own_binaries(cl_platform_id platform)
{
    char name[TEXT_BYTES] = "";
    opencl.clGetPlatformInfo(platform, K_CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    const char *caching = environment_value("POCL_KERNEL_CACHE") ?: "1";
    return !strcmp(name, "Portable Computing Language") && strcmp(caching, "0") != 0;
}

static void add_device(struct arena *arena, struct gpu_list *found, cl_platform_id platform, cl_device_id id,
                       uint64_t type)
{
    const char *product = ask_text(arena, id, K_CL_DEVICE_NAME), *unfit = why_unfit(arena, id);
    if (unfit || found->count == MOST_DEVICES) {
        driver_leave_out(arena, found, product, unfit ? unfit : "is beyond the most that Ingot lists");
        return;
    }
    bool rounds = ask_number(id, K_CL_DEVICE_SINGLE_FP_CONFIG) & K_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    struct opencl_state *state = NEW(arena, struct opencl_state);
    *state = (struct opencl_state){
        .platform = platform,
        .id = id,
        .build_options =
            rounds ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w",
        .largest_buffer = ask_number(id, K_CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .keeps_own_binaries = keeps_own_binaries(platform),
        .launch_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    struct device *device = NEW(arena, struct device);
    *device = (struct device){
        .kind = DEVICE_OPENCL,
        .index = found->count,
        .name = arena_format(arena, "opencl:%d", found->count),
        .product = product,
        .compiler = arena_format(arena, "%s, driver %s", ask_text(arena, id, K_CL_DEVICE_VERSION),
                                 ask_text(arena, id, K_CL_DRIVER_VERSION)),
        .memory_bytes = (int64_t)ask_number(id, K_CL_DEVICE_GLOBAL_MEM_SIZE),
        .l2_bytes = (int64_t)ask_number(id, K_CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
        .processors = (int)max_int((int64_t)ask_number(id, K_CL_DEVICE_MAX_COMPUTE_UNITS), 1),
        .most_threads = most_threads(id),
        .argument_bytes = (int)min_int((int64_t)ask_number(id, K_CL_DEVICE_MAX_PARAMETER_SIZE), INT32_MAX),
        .has_float64 = ask_number(id, K_CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .is_cpu = type == K_CL_DEVICE_TYPE_CPU,
        .calls = &opencl_calls,
        .state = state,
    };
    found->devices[found->count++] = device;
}

typedef LIST(cl_device_id) id_list;

// A simulator claims to be of every type.
static bool is_new(struct arena *arena, id_list *seen, cl_device_id id)
{
    for (int i = 0; i < seen->count; i++)
        if (seen->items[i] == id)
            return false;
    LIST_PUSH(arena, seen, id);
    return true;
}

void opencl_enumerate(struct arena *arena, struct gpu_list *found)
{
    static const char *const names[] = {OPENCL_FUNCTIONS(DRIVER_NAME) NULL};
    const char *problem = driver_load(arena, "libOpenCL.so.1", names, &opencl);
    if (problem) {
        found->problem = arena_format(arena, "the OpenCL loader is not installed (%s)", problem);
        return;
    }
    cl_platform_id platforms[MOST_PLATFORMS];
    uint32_t platform_count = 0;
    if (opencl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) || !platform_count) {
        found->problem = "the OpenCL loader found no driver";
        return;
    }
    // GPUs come first, so that plain "opencl" is one if there is any.
    static const uint64_t types[] = {K_CL_DEVICE_TYPE_GPU, K_CL_DEVICE_TYPE_ACCELERATOR,
                                     K_CL_DEVICE_TYPE_CPU};
    id_list seen = {0};
    for (int t = 0; t < COUNT_OF(types); t++) {
        for (int p = 0; p < min_int(platform_count, MOST_PLATFORMS); p++) {
            cl_device_id ids[MOST_DEVICES];
            uint32_t count = 0;
            if (opencl.clGetDeviceIDs(platforms[p], types[t], MOST_DEVICES, ids, &count))
                continue;
            for (int i = 0; i < min_int(count, MOST_DEVICES); i++)
                if (is_new(arena, &seen, ids[i]))
                    add_device(arena, found, platforms[p], ids[i], types[t]);
        }
    }
    if (!found->count && !found->problem)
        found->problem = "the OpenCL drivers offer no device";
}
