// The device interface on CUDA's driver API.
//
// A device uses its primary context, as the CUDA runtime does, so that it shares memory with other libraries.
// Each call makes that context current and then gives the thread back the one it had.
#include "gpu/drivers/nvrtc.h"

enum { NAME_BYTES = 256, MOST_PARAMETERS = CUDA_ARGUMENT_BYTES / sizeof(void *) };

static struct cuda_api cuda;

struct cuda_state {
    int id;
    const struct nvrtc *nvrtc;
    CUcontext context; // once it is open
};

static const char *error_text(unsigned code)
{
    const char *text = NULL;
    return cuda.cuGetErrorString(code, &text) || !text ? "unknown error" : text;
}

static bool check(const struct device *device, unsigned code, const char *action, struct error *error)
{
    if (code == K_CUDA_ERROR_OUT_OF_MEMORY)
        return fail(error, INGOT_NO_MEMORY, "%s is out of memory: it could not %s", device->name, action);
    return !code || fail(error, INGOT_INTERNAL, "%s could not %s: %s (CUDA error %u)", device->name, action,
                         error_text(code), code);
}

static unsigned enter(const struct device *device)
{
    const struct cuda_state *state = device->state;
    return cuda.cuCtxPushCurrent_v2(state->context);
}

static unsigned leave(unsigned code)
{
    CUcontext context;
    cuda.cuCtxPopCurrent_v2(&context);
    return code;
}

// The result of a call made in the device's context.
#define WITHIN(device, call) \
    __extension__({ \
        unsigned entered_ = enter(device); \
        entered_ ? entered_ : leave(cuda.call); \
    })

static CUdeviceptr pointer_to(struct device_address address)
{
    return (uintptr_t)address.memory + (uint64_t)address.offset;
}

static bool allocate(const struct device *device, size_t bytes, void **memory, struct error *error)
{
    CUdeviceptr pointer = 0;
    unsigned code =
        WITHIN(device, cuMemAlloc_v2(&pointer, bytes < LEAST_BUFFER_BYTES ? LEAST_BUFFER_BYTES : bytes));
    *memory = code ? NULL : (void *)(uintptr_t)pointer; // NOLINT(performance-no-int-to-ptr)
    if (code == K_CUDA_ERROR_OUT_OF_MEMORY)
        return driver_out_of_memory(device, bytes, error);
    return check(device, code, "allocate memory", error);
}

static void free_memory(const struct device *device, void *memory)
{
    if (memory)
        WITHIN(device, cuMemFree_v2((uintptr_t)memory));
}

static bool pin(const struct device *device, size_t bytes, struct pinned *pinned, struct error *error)
{
    void *data = NULL;
    unsigned code = WITHIN(device, cuMemHostAlloc(&data, bytes ? bytes : 1, K_CU_MEMHOSTALLOC_PORTABLE));
    *pinned = (struct pinned){.data = code ? NULL : data};
    return check(device, code, "pin host memory", error);
}

static void unpin(const struct device *device, struct pinned pinned)
{
    if (pinned.data)
        WITHIN(device, cuMemFreeHost(pinned.data));
}

static bool create_queue(const struct device *device, void **queue, struct error *error)
{
    CUstream stream = NULL;
    unsigned code = WITHIN(device, cuStreamCreate(&stream, K_CU_STREAM_NON_BLOCKING));
    *queue = code ? NULL : stream;
    return check(device, code, "make a stream", error);
}

static void free_queue(const struct device *device, void *queue)
{
    if (queue)
        WITHIN(device, cuStreamDestroy_v2(queue));
}

static bool finish(const struct device *device, void *queue, struct error *error)
{
    return check(device, WITHIN(device, cuStreamSynchronize(queue)), "finish its work", error);
}

static bool upload(const struct device *device, void *queue, struct device_address to, const void *from,
                   size_t bytes, struct error *error)
{
    unsigned code = WITHIN(device, cuMemcpyHtoDAsync_v2(pointer_to(to), from, bytes, queue));
    return check(device, code, "copy from the host", error);
}

static bool download(const struct device *device, void *queue, void *to, struct device_address from,
                     size_t bytes, struct error *error)
{
    unsigned code = WITHIN(device, cuMemcpyDtoHAsync_v2(to, pointer_to(from), bytes, queue));
    return check(device, code, "copy to the host", error);
}

static bool copy(const struct device *device, void *queue, struct device_address to,
                 struct device_address from, size_t bytes, struct error *error)
{
    unsigned code = WITHIN(device, cuMemcpyDtoDAsync_v2(pointer_to(to), pointer_to(from), bytes, queue));
    return check(device, code, "copy a buffer", error);
}

static bool launch_kernel(const struct device *device, void *queue, const struct device_launch *launch,
                          struct error *error)
{
    if (launch->memory_count >= MOST_PARAMETERS || launch->blocks > INT32_MAX)
        return fail(error, INGOT_LIMIT, "a launch has too many operands or blocks for %s", device->name);
    void *parameters[MOST_PARAMETERS];
    for (int i = 0; i < launch->memory_count; i++)
        parameters[i] = (void *)&launch->memories[i];
    parameters[launch->memory_count] = (void *)launch->numbers.data;
    unsigned code =
        WITHIN(device, cuLaunchKernel(launch->kernel, (unsigned)launch->blocks, 1, 1,
                                      (unsigned)launch->threads, 1, 1, 0, queue, parameters, NULL));
    return check(device, code, "launch a kernel", error);
}

static bool record(const struct device *device, void *queue, void **event, struct error *error)
{
    CUevent made = *event;
    unsigned code = made ? 0 : WITHIN(device, cuEventCreate(&made, K_CU_EVENT_DEFAULT));
    if (!code) {
        *event = made;
        code = WITHIN(device, cuEventRecord(made, queue));
    }
    return check(device, code, "record an event", error);
}

static bool wait_for(const struct device *device, void *event, struct error *error)
{
    return check(device, WITHIN(device, cuEventSynchronize(event)), "finish its work", error);
}

static bool seconds_between(const struct device *device, void *first, void *second, double *seconds,
                            struct error *error)
{
    float milliseconds = 0;
    unsigned code = WITHIN(device, cuEventElapsedTime(&milliseconds, first, second));
    *seconds = milliseconds * 1e-3;
    return check(device, code, "read its clock", error);
}

static void free_event(const struct device *device, void *event)
{
    if (event)
        WITHIN(device, cuEventDestroy_v2(event));
}

static void require(const struct device *device, unsigned code, const char *action)
{
    struct error error = {0};
    if (!check(device, code, action, &error))
        rethrow(&error);
}

static void unload(const struct device *device, void *module)
{
    WITHIN(device, cuModuleUnload(module));
}

static unsigned load_module(const struct device *device, struct arena *keep, const void *image, void **module)
{
    void **kept = driver_keep(keep, device, unload);
    CUmodule loaded = NULL;
    unsigned code = WITHIN(device, cuModuleLoadData(&loaded, image));
    *module = *kept = code ? NULL : loaded;
    return code;
}

static void *load(const struct device *device, struct arena *keep, struct bytes code)
{
    void *module;
    load_module(device, keep, code.data, &module);
    return module;
}

static void *compile(const struct device *device, struct arena *keep, const char *source, struct arena *arena,
                     struct device_binary *binary)
{
    const struct cuda_state *state = device->state;
    *binary = nvrtc_compile(state->nvrtc, arena, source);
    void *module;
    require(device, load_module(device, keep, binary->code.data, &module), "load a kernel");
    return module;
}

static struct device_kernel find_kernel(const struct device *device, struct arena *keep, void *module,
                                        const char *name)
{
    (void)keep;
    CUfunction function = NULL;
    require(device, WITHIN(device, cuModuleGetFunction(&function, module, name)), "find a kernel");
    return (struct device_kernel){function, CUDA_MOST_THREADS};
}

static const struct device_calls calls = {
    .allocate = allocate,
    .free = free_memory,
    .pin = pin,
    .unpin = unpin,
    .create_queue = create_queue,
    .free_queue = free_queue,
    .finish = finish,
    .upload = upload,
    .download = download,
    .copy = copy,
    .launch = launch_kernel,
    .record = record,
    .wait = wait_for,
    .seconds_between = seconds_between,
    .free_event = free_event,
    .compile = compile,
    .load = load,
    .find_kernel = find_kernel,
};

bool cuda_open(const struct device *device, struct error *error)
{
    struct cuda_state *state = device->state;
    if (state->context)
        return true;
    CUcontext context = NULL;
    if (!check(device, cuda.cuDevicePrimaryCtxRetain(&context, state->id), "start", error))
        return false;
    state->context = context;
    return true;
}

static int attribute(int id, unsigned which)
{
    int value = 0;
    cuda.cuDeviceGetAttribute(&value, which, id);
    return value;
}

static void add_device(struct arena *arena, struct gpu_list *found, int driver_major, int index)
{
    struct cuda_state *state = NEW(arena, struct cuda_state);
    char *product = NEW_ARRAY(arena, char, NAME_BYTES);
    size_t memory_bytes = 0;
    cuda.cuDeviceGet(&state->id, index);
    cuda.cuDeviceGetName(product, NAME_BYTES - 1, state->id);
    cuda.cuDeviceTotalMem_v2(&memory_bytes, state->id);
    int architecture = 10 * attribute(state->id, K_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                       attribute(state->id, K_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    const struct nvrtc *nvrtc = state->nvrtc = nvrtc_open(arena, driver_major, architecture, &found->problem);
    if (!nvrtc)
        return;
    if (!nvrtc->target) {
        driver_leave_out(arena, found, product,
                         arena_format(arena, "is an sm_%d, for which NVRTC %d.%d cannot compile",
                                      architecture, nvrtc->major, nvrtc->minor));
        return;
    }
    struct device *device = NEW(arena, struct device);
    *device = (struct device){
        .kind = DEVICE_CUDA,
        .index = index,
        .name = arena_format(arena, "cuda:%d", index),
        .product = product,
        .compiler = nvrtc_describe(nvrtc, arena),
        .memory_bytes = (int64_t)memory_bytes,
        .l2_bytes = attribute(state->id, K_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .processors = (int)max_int(attribute(state->id, K_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 1),
        .most_threads = CUDA_MOST_THREADS,
        .argument_bytes = CUDA_ARGUMENT_BYTES,
        .has_float64 = true,
        .calls = &calls,
        .state = state,
    };
    found->devices[found->count++] = device;
}

void cuda_enumerate(struct arena *arena, struct gpu_list *found)
{
    static const char *const names[] = {CUDA_FUNCTIONS(DRIVER_NAME) NULL};
    const char *problem = driver_load(arena, "libcuda.so.1", names, &cuda);
    if (problem) {
        found->problem = arena_format(arena, "NVIDIA's driver is not installed (%s)", problem);
        return;
    }
    int count = 0, version = 0;
    unsigned code = cuda.cuInit(0);
    code = code ? code : cuda.cuDeviceGetCount(&count);
    code = code ? code : cuda.cuDriverGetVersion(&version);
    if (code || !count) {
        found->problem = code ? arena_format(arena, "NVIDIA's driver did not start: %s (CUDA error %u)",
                                             error_text(code), code)
                              : "NVIDIA's driver found no GPU";
        return;
    }
    for (int i = 0; i < min_int(count, MOST_DEVICES); i++)
        add_device(arena, found, version / 1000, i);
}
