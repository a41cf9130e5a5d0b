// Starts each driver once, and opens devices by name.
#include "gpu/devices.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "gpu/drivers/driver.h"
#include "os/fork.h"

static struct driver {
    void (*find)(struct arena *arena, struct gpu_list *found);
    bool (*open)(const struct device *device, struct error *error);
    enum { NOT_STARTED, STARTING, STARTED } progress;
    struct gpu_list found;
} drivers[] = {
    [DEVICE_CUDA] = {.find = cuda_enumerate, .open = cuda_open},
    [DEVICE_OPENCL] = {.find = opencl_enumerate, .open = opencl_open},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena permanent;
static struct map offline_devices; // by architecture

// A child has none of a driver's threads, so a call could wait for ever, even one that frees.
static void disown_devices(struct driver *driver)
{
    if (driver->progress == STARTING) {
        driver->found = (struct gpu_list){.problem = "this process was forked while the driver was starting"};
        driver->progress = STARTED;
    }
    for (int i = 0; i < driver->found.count; i++) {
        struct device *device = (struct device *)driver->found.devices[i];
        device->refusal = "cannot be used in a process that was forked after its driver had started";
        device->calls = &null_calls;
    }
}

// Another thread may have held the lock, and been changing what it guards. The old arena's contents stay.
static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    permanent = (struct arena){0};
    offline_devices = (struct map){0};
    for (int kind = 0; kind < COUNT_OF(drivers); kind++)
        disown_devices(&drivers[kind]);
}

__attribute__((constructor)) static void watch_forks(void)
{
    on_fork(NULL, NULL, reset_in_child);
}

static void start_driver(void *argument)
{
    struct driver *driver = argument;
    driver->progress = STARTING;
    driver->find(&permanent, &driver->found);
}

const struct gpu_list *gpu_enumerate(enum device_kind kind)
{
    struct driver *driver = &drivers[kind];
    pthread_mutex_lock(&lock);
    struct error error = {0};
    if (driver->progress == NOT_STARTED && !try_call(start_driver, driver, &error))
        driver->found = (struct gpu_list){.problem = "the host ran out of memory"};
    error_clear(&error);
    driver->progress = STARTED;
    pthread_mutex_unlock(&lock);
    return &driver->found;
}

static bool open_device(enum device_kind kind, int index, struct gpu_list *list, struct error *error)
{
    const struct gpu_list *found = gpu_enumerate(kind);
    const char *name = gpu_kind_name(kind);
    if (!found->count)
        return fail(error, INGOT_UNSUPPORTED, "there is no device %s:%d: %s", name, index, found->problem);
    if (found->devices[0]->refusal)
        return fail(error, INGOT_UNSUPPORTED, "%s:%d %s", name, index, found->devices[0]->refusal);
    for (int i = 0; i < list->count; i++)
        if (list->devices[i]->index == index)
            return fail(error, INGOT_BAD_ARGUMENT, "the device %s:%d is named twice", name, index);
    for (int i = 0; i < found->count; i++) {
        if (found->devices[i]->index != index)
            continue;
        pthread_mutex_lock(&lock);
        bool opened = drivers[kind].open(found->devices[i], error);
        pthread_mutex_unlock(&lock);
        list->devices[list->count++] = found->devices[i];
        return opened;
    }
    return fail(error, INGOT_UNSUPPORTED, "there is no device %s:%d: the last is %s%s%s", name, index,
                found->devices[found->count - 1]->name, found->problem ? "; " : "",
                found->problem ? found->problem : "");
}

struct offline_request {
    int architecture;
    const struct device *device;
};

static void find_offline(void *argument)
{
    struct offline_request *request = argument;
    void **slot =
        map_slot(&permanent, &offline_devices, &request->architecture, sizeof request->architecture);
    if (!*slot)
        *slot = (void *)cuda_offline_device(&permanent, request->architecture);
    request->device = *slot;
}

static bool open_offline(int architecture, struct gpu_list *list, struct error *error)
{
    struct offline_request request = {.architecture = architecture};
    pthread_mutex_lock(&lock);
    bool opened = try_call(find_offline, &request, error);
    pthread_mutex_unlock(&lock);
    *list = (struct gpu_list){.count = opened, .devices = {request.device}};
    return opened;
}

// Moves past a number of up to four digits. Returns -1 if there is none.
static int read_number(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    int number = digits && digits <= 4 ? (int)strtol(*text, NULL, 10) : -1;
    *text += digits;
    return number;
}

static bool skip(const char **text, const char *prefix)
{
    bool is_there = !strncmp(*text, prefix, strlen(prefix));
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static bool refuse_name(const char *names, struct error *error)
{
    return fail(error, INGOT_BAD_ARGUMENT,
                "'%s' is not a device: expected cpu, cuda[:N,...], opencl[:N,...] or cuda:sm_NN", names);
}

bool gpu_open(const char *names, struct gpu_list *list, struct error *error)
{
    *list = (struct gpu_list){0};
    const char *rest = names;
    if (skip(&rest, "cuda:sm_")) {
        int architecture = read_number(&rest);
        return architecture < 0 || *rest ? refuse_name(names, error)
                                         : open_offline(architecture, list, error);
    }
    enum device_kind kind = skip(&rest, "cuda") ? DEVICE_CUDA : DEVICE_OPENCL;
    if (kind == DEVICE_OPENCL && !skip(&rest, "opencl"))
        return refuse_name(names, error);
    int indices[MOST_DEVICES] = {0}, count = 0;
    while (count < MOST_DEVICES && skip(&rest, count ? "," : ":"))
        if ((indices[count++] = read_number(&rest)) < 0)
            return refuse_name(names, error);
    if (*rest)
        return refuse_name(names, error);
    for (int i = 0; i < max_int(count, 1); i++)
        if (!open_device(kind, indices[i], list, error))
            return false;
    return true;
}
