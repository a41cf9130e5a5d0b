// The device interface for a device that cannot be used. It never calls the driver, not even to free.
#include "gpu/drivers/driver.h"

static bool refuse(const struct device *device, struct error *error)
{
    return fail(error, INGOT_UNSUPPORTED, "%s %s", device->name, device->refusal);
}

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool create_queue(const struct device *device, void **queue, struct error *error)
{
    *queue = NULL;
    return refuse(device, error);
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
    *pinned = (struct pinned){0};
    return refuse(device, error);
}

static void unpin(const struct device *device, struct pinned pinned)
{
}

static bool wait_for(const struct device *device, void *thing, struct error *error)
{
    return refuse(device, error);
}

static bool upload(const struct device *device, void *queue, struct device_address to, const void *from,
                   size_t bytes, struct error *error)
{
    return refuse(device, error);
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
    return refuse(device, error);
}

static bool seconds_between(const struct device *device, void *first, void *second, double *seconds,
                            struct error *error)
{
    return refuse(device, error);
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

const struct device_calls refusing_calls = {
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
};
