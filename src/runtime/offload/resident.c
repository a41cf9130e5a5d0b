// The memory of inputs and outputs on a GPU, and copies of them outside a run.
#include "runtime/offload/resident.h"

#include "runtime/gpu/stream.h"

bool resident_reserve(struct resident *resident, size_t bytes, struct error *error)
{
    const struct device *device = resident->device;
    if (resident->address.memory && bytes <= resident->capacity)
        return true;
    resident_clear(resident);
    resident->device = device;
    resident->capacity = bytes;
    return device->calls->allocate(device, bytes, &resident->address.memory, error);
}

void resident_clear(struct resident *resident)
{
    if (resident->device && !resident->callers)
        resident->device->calls->free(resident->device, resident->address.memory);
    *resident = (struct resident){0};
}

// One of `to` and `from` is NULL.
static bool exchange(const struct resident *resident, void *to, const void *from, size_t bytes,
                     struct error *error)
{
    if (!bytes)
        return true;
    struct gpu_stream stream = {0};
    int source;
    bool done = gpu_stream_open(&stream, resident->device, error) &&
                (to ? gpu_download(&stream, to, resident->address, bytes, error)
                    : gpu_upload(&stream, resident->address, from, bytes, error)) &&
                gpu_stream_finish(&stream, &source, error);
    gpu_stream_close(&stream);
    return done;
}

bool resident_read(const struct resident *resident, void *to, size_t bytes, struct error *error)
{
    return exchange(resident, to, NULL, bytes, error);
}

bool resident_write(const struct resident *resident, const void *from, size_t bytes, struct error *error)
{
    return exchange(resident, NULL, from, bytes, error);
}
