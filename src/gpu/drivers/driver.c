// Loads a driver's library, and does what else is the same for all drivers.
#include "gpu/drivers/driver.h"

#include <string.h>

#include "os/shared_object.h"

const char *driver_load(struct arena *arena, const char *file, const char *const *names, void *pointers)
{
    struct shared_object library = shared_object_open_installed(arena, file);
    for (size_t i = 0; library.handle && names[i]; i++) {
        void *function = shared_object_symbol(library.handle, names[i]);
        if (!function)
            return arena_format(arena, "%s is too old: it lacks %s", file, names[i]);
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return library.problem;
}

struct owned {
    const struct device *device;
    driver_release *release;
    void *thing;
};

static void release_owned(void *argument)
{
    const struct owned *owned = argument;
    if (owned->thing && !owned->device->refusal)
        owned->release(owned->device, owned->thing);
}

void **driver_keep(struct arena *keep, const struct device *device, driver_release *release)
{
    struct owned *owned = NEW(keep, struct owned);
    *owned = (struct owned){device, release, NULL};
    arena_defer(keep, release_owned, owned);
    return &owned->thing;
}

void driver_leave_out(struct arena *arena, struct gpu_list *found, const char *product, const char *reason)
{
    found->problem = found->problem ? arena_format(arena, "%s; '%s' %s", found->problem, product, reason)
                                    : arena_format(arena, "'%s' %s", product, reason);
}

bool driver_out_of_memory(const struct device *device, size_t bytes, struct error *error)
{
    return fail(error, INGOT_NO_MEMORY,
                "%s is out of memory: it has %.1f MiB in all, and %.1f MiB more were needed", device->name,
                (double)device->memory_bytes / (1 << 20), (double)bytes / (1 << 20));
}
