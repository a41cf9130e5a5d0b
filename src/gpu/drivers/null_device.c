// The device interface with no driver behind it.
//
// A device that a forked child has inherited refuses every call, and frees nothing. An offline CUDA device
// accepts the calls of a load, so that a model's kernels can be read and its cubins cached, and refuses the
// rest. The device's state, which is its NVRTC, then stands for each memory, queue, event, module and kernel.
#include <stdlib.h>

#include "gpu/drivers/nvrtc.h"

static const char only_compiles[] = "only compiles: to run the model, name a GPU, such as cuda:0";

static bool is_offline(const struct device *device)
{
    return device->refusal == only_compiles;
}

static bool refuse(const struct device *device, struct error *error)
{
    return fail(error, INGOT_UNSUPPORTED, "%s %s", device->name, device->refusal);
}

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool create_queue(const struct device *device, void **queue, struct error *error)
{
    *queue = is_offline(device) ? device->state : NULL;
    return *queue || refuse(device, error);
}

static bool allocate(const struct device *device, size_t bytes, void **memory, struct error *error)
{
    return create_queue(device, memory, error);
}

static void release(const struct device *device, void *thing)
{
}

static bool pin(const struct device *device, size_t bytes, struct pinned *pinned, struct error *error)
{
    *pinned = (struct pinned){.data = is_offline(device) ? malloc(bytes ?: 1) : NULL};
    return pinned->data || (is_offline(device) ? fail_no_memory(error) : refuse(device, error));
}

static void unpin(const struct device *device, struct pinned pinned)
{
    if (is_offline(device))
        free(pinned.data);
}

static bool wait_for(const struct device *device, void *thing, struct error *error)
{
    return is_offline(device) || refuse(device, error);
}

static bool upload(const struct device *device, void *queue, struct device_address to, const void *from,
                   size_t bytes, struct error *error)
{
    return is_offline(device) || refuse(device, error);
}

static bool download(const struct device *device, void *queue, void *to, struct device_address from,
                     size_t bytes, struct error *error)
{
    return refuse(device, error);
}

static bool copy(const struct device *device, void *queue, struct device_address to,
                 struct device_address from, size_t bytes, struct error *error)
{
    return refuse(device, error);
}

static bool launch_kernel(const struct device *device, void *queue, const struct device_launch *launch,
                          struct error *error)
{
    return refuse(device, error);
}

static bool record(const struct device *device, void *queue, void **event, struct error *error)
{
    return create_queue(device, event, error);
}

static bool seconds_between(const struct device *device, void *first, void *second, double *seconds,
                            struct error *error)
{
    return refuse(device, error);
}

static void *compile(const struct device *device, struct arena *keep, const char *source, struct arena *arena,
                     struct device_binary *binary)
{
    if (!is_offline(device))
        throw_error(INGOT_UNSUPPORTED, "%s %s", device->name, device->refusal);
    *binary = nvrtc_compile(device->state, arena, source);
    return device->state;
}

static void *load(const struct device *device, struct arena *keep, struct bytes code)
{
    return is_offline(device) ? device->state : NULL;
}

static struct device_kernel find_kernel(const struct device *device, struct arena *keep, void *module,
                                        const char *name)
{
    return (struct device_kernel){module, device->most_threads};
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

const struct device_calls null_calls = {
    .allocate = allocate,
    .free = release,
    .pin = pin,
    .unpin = unpin,
    .create_queue = create_queue,
    .free_queue = release,
    .finish = wait_for,
    .upload = upload,
    .download = download,
    .copy = copy,
    .launch = launch_kernel,
    .record = record,
    .wait = wait_for,
    .seconds_between = seconds_between,
    .free_event = release,
    .compile = compile,
    .load = load,
    .find_kernel = find_kernel,
};

// It has the sizes of an A100, or from sm_90 on of an H100.
const struct device *cuda_offline_device(struct arena *arena, int architecture)
{
    const char *problem = NULL;
    const struct nvrtc *nvrtc = nvrtc_open(arena, 0, architecture, &problem);
    if (!nvrtc)
        throw_error(INGOT_UNSUPPORTED, "cannot compile for sm_%d: %s", architecture, problem);
    if (!nvrtc->target)
        throw_error(INGOT_UNSUPPORTED, "NVRTC %d.%d cannot compile for sm_%d", nvrtc->major, nvrtc->minor,
                    architecture);
    struct device *device = NEW(arena, struct device);
    *device = (struct device){
        .kind = DEVICE_CUDA,
        .name = arena_format(arena, "cuda:sm_%d", architecture),
        .product = "no GPU",
        .compiler = nvrtc_describe(nvrtc, arena),
        .memory_bytes = (int64_t)80 << 30,
        .l2_bytes = (architecture < 90 ? 40 : 50) << 20,
        .processors = architecture < 90 ? 108 : 132,
        .most_threads = CUDA_MOST_THREADS,
        .argument_bytes = CUDA_ARGUMENT_BYTES,
        .has_float64 = true,
        .refusal = only_compiles,
        .calls = &null_calls,
        .state = (void *)nvrtc,
    };
    return device;
}
