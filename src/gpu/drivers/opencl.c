// The device interface on OpenCL 1.2. Each device has a context of its own.
#include "gpu/drivers/opencl.h"

// Drivers allocate on first use, so any command may be the one to run out of memory.
static bool check(const struct device *device, int32_t code, const char *action, struct error *error)
{
    if (!code)
        return true;
    if (code == K_CL_MEM_OBJECT_ALLOCATION_FAILURE || code == K_CL_OUT_OF_HOST_MEMORY)
        return fail(error, INGOT_NO_MEMORY, "%s is out of memory: it could not %s", device->name, action);
    return fail(error, INGOT_INTERNAL, "%s could not %s: OpenCL error %d%s", device->name, action, code,
                code == K_CL_OUT_OF_RESOURCES ? " (out of resources)" : "");
}

static bool create_queue(const struct device *device, void **queue, struct error *error)
{
    const struct opencl_state *state = device->state;
    int32_t code = 0;
    *queue = opencl.clCreateCommandQueue(state->context, state->id, K_CL_QUEUE_PROFILING_ENABLE, &code);
    return check(device, code, "make a queue", error);
}

static void free_queue(const struct device *device, void *queue)
{
    (void)device;
    if (queue)
        opencl.clReleaseCommandQueue(queue);
}

static bool finish(const struct device *device, void *queue, struct error *error)
{
    return check(device, opencl.clFinish(queue), "finish its work", error);
}

bool opencl_open(const struct device *device, struct error *error)
{
    struct opencl_state *state = device->state;
    intptr_t properties[] = {K_CL_CONTEXT_PLATFORM, (intptr_t)state->platform, 0};
    int32_t code = 0;
    if (!state->context)
        state->context = opencl.clCreateContext(properties, 1, &state->id, NULL, NULL, &code);
    if (!code && !state->mapping_queue)
        state->mapping_queue = opencl.clCreateCommandQueue(state->context, state->id, 0, &code);
    return check(device, code, "make a context", error);
}

static bool create_buffer(const struct device *device, uint64_t flags, size_t bytes, void **memory,
                          struct error *error)
{
    const struct opencl_state *state = device->state;
    *memory = NULL;
    if (bytes > state->largest_buffer)
        return fail(error, INGOT_NO_MEMORY,
                    "%s is out of memory: it takes buffers of up to %.1f MiB, and one of %.1f MiB was needed",
                    device->name, (double)state->largest_buffer / (1 << 20), (double)bytes / (1 << 20));
    int32_t code = 0;
    *memory = opencl.clCreateBuffer(state->context, K_CL_MEM_READ_WRITE | flags,
                                    bytes < LEAST_BUFFER_BYTES ? LEAST_BUFFER_BYTES : bytes, NULL, &code);
    if (code == K_CL_MEM_OBJECT_ALLOCATION_FAILURE || code == K_CL_OUT_OF_RESOURCES ||
        code == K_CL_INVALID_BUFFER_SIZE)
        return driver_out_of_memory(device, bytes, error);
    return check(device, code, "allocate a buffer", error);
}

static bool allocate(const struct device *device, size_t bytes, void **memory, struct error *error)
{
    return create_buffer(device, 0, bytes, memory, error);
}

static void free_memory(const struct device *device, void *memory)
{
    (void)device;
    if (memory)
        opencl.clReleaseMemObject(memory);
}

static void unpin(const struct device *device, struct pinned pinned)
{
    const struct opencl_state *state = device->state;
    if (pinned.data) {
        opencl.clEnqueueUnmapMemObject(state->mapping_queue, pinned.handle, pinned.data, 0, NULL, NULL);
        opencl.clFinish(state->mapping_queue);
    }
    free_memory(device, pinned.handle);
}

// A buffer that the driver puts on the host, and that stays mapped, is OpenCL's pinned memory.
static bool pin(const struct device *device, size_t bytes, struct pinned *pinned, struct error *error)
{
    const struct opencl_state *state = device->state;
    *pinned = (struct pinned){0};
    if (!create_buffer(device, K_CL_MEM_ALLOC_HOST_PTR, bytes, &pinned->handle, error))
        return false;
    int32_t code = 0;
    pinned->data =
        opencl.clEnqueueMapBuffer(state->mapping_queue, pinned->handle, true, K_CL_MAP_READ | K_CL_MAP_WRITE,
                                  0, bytes ? bytes : 1, 0, NULL, NULL, &code);
    if (code) {
        free_memory(device, pinned->handle);
        *pinned = (struct pinned){0};
    }
    return check(device, code, "pin host memory", error);
}

static bool upload(const struct device *device, void *queue, struct device_address to, const void *from,
                   size_t bytes, struct error *error)
{
    int32_t code =
        opencl.clEnqueueWriteBuffer(queue, to.memory, false, (size_t)to.offset, bytes, from, 0, NULL, NULL);
    return check(device, code, "copy from the host", error);
}

static bool download(const struct device *device, void *queue, void *to, struct device_address from,
                     size_t bytes, struct error *error)
{
    int32_t code =
        opencl.clEnqueueReadBuffer(queue, from.memory, false, (size_t)from.offset, bytes, to, 0, NULL, NULL);
    return check(device, code, "copy to the host", error);
}

static bool copy(const struct device *device, void *queue, struct device_address to,
                 struct device_address from, size_t bytes, struct error *error)
{
    int32_t code = opencl.clEnqueueCopyBuffer(queue, from.memory, to.memory, (size_t)from.offset,
                                              (size_t)to.offset, bytes, 0, NULL, NULL);
    return check(device, code, "copy a buffer", error);
}

static bool launch_kernel(const struct device *device, void *queue, const struct device_launch *launch,
                          struct error *error)
{
    struct opencl_state *state = device->state;
    size_t block = (size_t)launch->threads, threads = (size_t)launch->blocks * block;
    pthread_mutex_lock(&state->launch_lock);
    int32_t code = opencl.clSetKernelArg(launch->kernel, (uint32_t)launch->memory_count, launch->numbers.size,
                                         launch->numbers.data);
    for (int i = 0; i < launch->memory_count && !code; i++)
        code = opencl.clSetKernelArg(launch->kernel, (uint32_t)i, sizeof(cl_mem), &launch->memories[i]);
    if (!code)
        code = opencl.clEnqueueNDRangeKernel(queue, launch->kernel, 1, NULL, &threads, &block, 0, NULL, NULL);
    pthread_mutex_unlock(&state->launch_lock);
    return check(device, code, "launch a kernel", error);
}

static void free_event(const struct device *device, void *event)
{
    (void)device;
    if (event)
        opencl.clReleaseEvent(event);
}

static bool record(const struct device *device, void *queue, void **event, struct error *error)
{
    free_event(device, *event);
    cl_event marker = NULL;
    int32_t code = opencl.clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker);
    *event = marker;
    return check(device, code ? code : opencl.clFlush(queue), "record an event", error);
}

static bool wait_for(const struct device *device, void *event, struct error *error)
{
    cl_event marker = event;
    return check(device, opencl.clWaitForEvents(1, &marker), "finish its work", error);
}

static bool seconds_between(const struct device *device, void *first, void *second, double *seconds,
                            struct error *error)
{
    uint64_t begin = 0, end = 0;
    int32_t code =
        opencl.clGetEventProfilingInfo(first, K_CL_PROFILING_COMMAND_END, sizeof begin, &begin, NULL);
    if (!code)
        code = opencl.clGetEventProfilingInfo(second, K_CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    *seconds = (double)(int64_t)(end - begin) * 1e-9;
    return check(device, code, "read its clock", error);
}

static void require(const struct device *device, int32_t code, const char *action)
{
    struct error error = {0};
    if (!check(device, code, action, &error))
        rethrow(&error);
}

static void release_program(const struct device *device, void *program)
{
    (void)device;
    opencl.clReleaseProgram(program);
}

static const char *build_log(const struct opencl_state *state, cl_program program, struct arena *arena)
{
    size_t size = 0;
    opencl.clGetProgramBuildInfo(program, state->id, K_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = NEW_ARRAY(arena, char, size + 1);
    opencl.clGetProgramBuildInfo(program, state->id, K_CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

static struct bytes binary_of(cl_program program, struct arena *arena)
{
    size_t size = 0;
    if (opencl.clGetProgramInfo(program, K_CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) || !size)
        return (struct bytes){0};
    void *data = arena_alloc_data(arena, size);
    bool failed = opencl.clGetProgramInfo(program, K_CL_PROGRAM_BINARIES, sizeof data, &data, NULL);
    return (struct bytes){data, failed ? 0 : size};
}

static void *compile(const struct device *device, struct arena *keep, const char *source, struct arena *arena,
                     struct device_binary *binary)
{
    const struct opencl_state *state = device->state;
    int32_t code = 0;
    void **kept = driver_keep(keep, device, release_program);
    cl_program program = *kept = opencl.clCreateProgramWithSource(state->context, 1, &source, NULL, &code);
    require(device, code, "take a program");
    code = opencl.clBuildProgram(program, 1, &state->id, state->build_options, NULL, NULL);
    binary->log = build_log(state, program, arena);
    if (code)
        throw_error(INGOT_INTERNAL, "%s could not compile a kernel (OpenCL error %d): %.2000s", device->name,
                    code, binary->log);
    if (!state->keeps_own_binaries)
        binary->code = binary_of(program, arena);
    return program;
}

static void *load(const struct device *device, struct arena *keep, struct bytes code)
{
    const struct opencl_state *state = device->state;
    const unsigned char *data = code.data;
    void **kept = driver_keep(keep, device, release_program);
    cl_program program = *kept =
        opencl.clCreateProgramWithBinary(state->context, 1, &state->id, &code.size, &data, NULL, NULL);
    if (!program)
        return NULL;
    return opencl.clBuildProgram(program, 1, &state->id, state->build_options, NULL, NULL) ? NULL : program;
}

static void release_kernel(const struct device *device, void *kernel)
{
    (void)device;
    opencl.clReleaseKernel(kernel);
}

static struct device_kernel find_kernel(const struct device *device, struct arena *keep, void *module,
                                        const char *name)
{
    const struct opencl_state *state = device->state;
    int32_t code = 0;
    size_t threads = 0;
    void **kernel = driver_keep(keep, device, release_kernel);
    *kernel = opencl.clCreateKernel(module, name, &code);
    require(device, code, "find a kernel");
    code = opencl.clGetKernelWorkGroupInfo(*kernel, state->id, K_CL_KERNEL_WORK_GROUP_SIZE, sizeof threads,
                                           &threads, NULL);
    require(device, code, "describe a kernel");
    return (struct device_kernel){*kernel, (int)threads};
}

const struct device_calls opencl_calls = {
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
