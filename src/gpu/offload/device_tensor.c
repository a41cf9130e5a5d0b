// The memory of inputs and outputs on a GPU, and copies of them outside a run.
#include "gpu/offload/device_tensor.h"

#include "gpu/launch/stream.h"

bool device_tensor_reserve(struct device_tensor *device_tensor, size_t bytes, struct error *error)
{
    const struct device *device = device_tensor->device;
    if (device_tensor->address.memory && bytes <= device_tensor->capacity)
        return true;
    device_tensor_clear(device_tensor);
    device_tensor->device = device;
    device_tensor->capacity = bytes;
    return device->calls->allocate(device, bytes, &device_tensor->address.memory, error);
}

void device_tensor_clear(struct device_tensor *device_tensor)
{
    if (device_tensor->device && !device_tensor->callers)
        device_tensor->device->calls->free(device_tensor->device, device_tensor->address.memory);
    *device_tensor = (struct device_tensor){0};
}

// One of `to` and `from` is NULL.
static bool exchange(const struct device_tensor *device_tensor, void *to, const void *from, size_t bytes,
                     struct error *error)
{
    if (!bytes)
        return true;
    struct gpu_stream stream = {0};
    int source;
    bool done = gpu_stream_open(&stream, device_tensor->device, error) &&
                (to ? gpu_download(&stream, to, device_tensor->address, bytes, error)
                    : gpu_upload(&stream, device_tensor->address, from, bytes, error)) &&
                gpu_stream_finish(&stream, &source, error);
    gpu_stream_close(&stream);
    return done;
}

bool device_tensor_read(const struct device_tensor *device_tensor, void *to, size_t bytes,
                        struct error *error)
{
    return exchange(device_tensor, to, NULL, bytes, error);
}

bool device_tensor_write(const struct device_tensor *device_tensor, const void *from, size_t bytes,
                         struct error *error)
{
    return exchange(device_tensor, NULL, from, bytes, error);
}
