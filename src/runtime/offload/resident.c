// The memory of inputs and outputs on a GPU, and copies of them outside a run.
#include "runtime/offload/resident.h"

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
    const struct device *device = resident->device;
    const struct device_calls *calls = device->calls;
    void *queue = NULL;
    if (!bytes)
        return true;
    bool done = calls->create_queue(device, &queue, error) &&
                (to ? calls->download(device, queue, to, resident->address, bytes, error)
                    : calls->upload(device, queue, resident->address, from, bytes, error)) &&
                calls->finish(device, queue, error);
    calls->free_queue(device, queue);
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
