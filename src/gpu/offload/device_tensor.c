// The memory of inputs and outputs on a GPU, and copies of them outside a run.
#include "gpu/offload/device_tensor.h"

#include "gpu/launch/stream.h"

bool device_tensor_reserve(struct device_tensor *tensor, size_t bytes, struct error *error)
{
    const struct device *device = tensor->device;
    if (tensor->address.memory && bytes <= tensor->capacity)
        return true;
    bool grows = tensor->grows;
    device_tensor_clear(tensor);
    *tensor = (struct device_tensor){device, .capacity = bytes + (grows ? bytes / 2 : 0), .grows = grows};
    return device->calls->allocate(device, tensor->capacity, &tensor->address.memory, error);
}

void device_tensor_clear(struct device_tensor *tensor)
{
    if (tensor->device && !tensor->callers)
        tensor->device->calls->free(tensor->device, tensor->address.memory);
    *tensor = (struct device_tensor){0};
}

// One of `to` and `from` is NULL.
static bool exchange(const struct device_tensor *tensor, void *to, const void *from, size_t bytes,
                     struct error *error)
{
    if (!bytes)
        return true;
    struct gpu_stream stream = {0};
    int source;
    bool done = gpu_stream_open(&stream, tensor->device, error) &&
                (to ? gpu_download(&stream, to, tensor->address, bytes, error)
                    : gpu_upload(&stream, tensor->address, from, bytes, error)) &&
                gpu_stream_finish(&stream, &source, error);
    gpu_stream_close(&stream);
    return done;
}

bool device_tensor_read(const struct device_tensor *tensor, void *to, size_t bytes, struct error *error)
{
    return exchange(tensor, to, NULL, bytes, error);
}

bool device_tensor_write(const struct device_tensor *tensor, const void *from, size_t bytes,
                         struct error *error)
{
    return exchange(tensor, NULL, from, bytes, error);
}
