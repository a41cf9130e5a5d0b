// A libcuda that keeps account of every object and of the context that owns it.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mock.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s was misused: %s\n", __func__, #condition), abort()))

// Holds the driver's lock until the function returns.
#define LOCK() __attribute__((cleanup(unlock), unused)) int locked = pthread_mutex_lock(&lock)

enum { DEVICES = 3, FIRST_ID = 70, MOST_CONTEXTS = 4, NO_DEVICE = 100, INVALID_IMAGE = 200, NOT_FOUND = 500 };
enum kind { MEMORY, PINNED, STREAM, EVENT, MODULE };

struct object {
    enum kind kind;
    CUcontext context;
    struct object *next;
    char *data; // of a memory
    size_t bytes;
    struct object *stream; // of an event: where it waits, and after which copy
    long after;
    bool happened;
    void *library; // of a module
    int file;
};

static struct copy {
    struct object *stream;
    long number;
    void *to;
    const void *from;
    size_t bytes;
    struct copy *next;
} * copies; // that have not been made, oldest first

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[DEVICES];
static struct object *objects;
static _Thread_local CUcontext current[MOST_CONTEXTS];
static _Thread_local int depth;
static bool started;
static int calls_to_failure = -1;
static long copy_count;

static void unlock(const int *locked)
{
    (void)locked;
    pthread_mutex_unlock(&lock);
}

int mock_fail_after(int calls)
{
    LOCK();
    int left = calls_to_failure;
    calls_to_failure = calls;
    return left;
}

int mock_live_objects(void)
{
    LOCK();
    int count = 0;
    for (const struct object *object = objects; object; object = object->next)
        count++;
    return count;
}

int mock_current_contexts(void)
{
    return depth;
}

static bool fails(void)
{
    return calls_to_failure >= 0 && calls_to_failure-- == 0;
}

static CUcontext context(void)
{
    REQUIRE(depth > 0);
    return current[depth - 1];
}

static struct object *make(enum kind kind, size_t bytes)
{
    struct object *object = malloc(sizeof *object);
    *object = (struct object){.kind = kind, .context = context(), .next = objects, .bytes = bytes};
    if (bytes)
        REQUIRE(!posix_memalign((void **)&object->data, 256, bytes));
    return objects = object;
}

// By its handle, or by `bytes` that lie within it.
static struct object *find(enum kind kind, const void *at, size_t bytes)
{
    struct object *object = objects;
    while (object && object != at &&
           !((uintptr_t)at >= (uintptr_t)object->data &&
             (uintptr_t)at + bytes <= (uintptr_t)object->data + object->bytes))
        object = object->next;
    REQUIRE(object && object->kind == kind && object->context == context());
    return object;
}

static unsigned destroy(struct object *object)
{
    for (const struct copy *copy = copies; copy; copy = copy->next)
        REQUIRE(copy->stream != object && (uintptr_t)copy->to - (uintptr_t)object->data >= object->bytes &&
                (uintptr_t)copy->from - (uintptr_t)object->data >= object->bytes);
    struct object **link = &objects;
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    free(object->data);
    free(object);
    return 0;
}

static void *host_pointer(CUdeviceptr pointer)
{
    return (void *)(uintptr_t)pointer; // NOLINT(performance-no-int-to-ptr)
}

static void run_stream(const struct object *stream, long last)
{
    for (struct copy **link = &copies; *link;) {
        struct copy *copy = *link;
        if (copy->stream != stream || copy->number > last) {
            link = &copy->next;
            continue;
        }
        memcpy(copy->to, copy->from, copy->bytes);
        *link = copy->next;
        free(copy);
    }
    for (struct object *event = objects; event; event = event->next)
        event->happened |= event->stream == stream && event->after <= last;
}

static unsigned queue_copy(void *to, enum kind to_kind, const void *from, enum kind from_kind, size_t bytes,
                           CUstream stream)
{
    LOCK();
    REQUIRE(bytes && find(to_kind, to, bytes) && find(from_kind, from, bytes));
    if (fails())
        return MOCK_FAILURE;
    struct copy **link = &copies;
    while (*link)
        link = &(*link)->next;
    *link = malloc(sizeof **link);
    **link = (struct copy){find(STREAM, stream, 1), ++copy_count, to, from, bytes, NULL};
    return 0;
}

unsigned cuInit(unsigned flags)
{
    REQUIRE(flags == 0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    started = !visible || *visible;
    return started ? 0 : NO_DEVICE;
}

unsigned cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

unsigned cuGetErrorString(unsigned code, const char **text)
{
    *text = code == NO_DEVICE ? "no CUDA-capable device is detected" : "the mock failed on request";
    return 0;
}

unsigned cuDeviceGetCount(int *count)
{
    REQUIRE(started);
    *count = DEVICES;
    return 0;
}

unsigned cuDeviceGet(int *id, int ordinal)
{
    REQUIRE(started && ordinal >= 0 && ordinal < DEVICES);
    *id = FIRST_ID + ordinal;
    return 0;
}

static int ordinal_of(int id)
{
    REQUIRE(id >= FIRST_ID && id < FIRST_ID + DEVICES);
    return id - FIRST_ID;
}

unsigned cuDeviceGetName(char *name, int length, int id)
{
    snprintf(name, (size_t)length, "%s", ordinal_of(id) == 1 ? "Mock K80" : "Mock H100");
    return 0;
}

unsigned cuDeviceGetAttribute(int *value, unsigned which, int id)
{
    bool old = ordinal_of(id) == 1;
    *value = which == K_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? (old ? 3 : 9)
             : which == K_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? (old ? 7 : 0)
             : which == K_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE            ? 50 << 20
                                                                       : 132;
    return 0;
}

unsigned cuDeviceTotalMem_v2(size_t *bytes, int id)
{
    ordinal_of(id);
    *bytes = MOCK_MEMORY_BYTES;
    return 0;
}

unsigned cuDevicePrimaryCtxRetain(CUcontext *retained, int id)
{
    LOCK();
    *retained = &contexts[ordinal_of(id)];
    REQUIRE(!(*retained)->retained);
    (*retained)->retained = true;
    return 0;
}

unsigned cuCtxPushCurrent_v2(CUcontext pushed)
{
    REQUIRE(pushed && pushed->retained && depth < MOST_CONTEXTS);
    current[depth++] = pushed;
    return 0;
}

unsigned cuCtxPopCurrent_v2(CUcontext *popped)
{
    *popped = context();
    depth--;
    return 0;
}

unsigned cuMemAlloc_v2(CUdeviceptr *pointer, size_t bytes)
{
    LOCK();
    REQUIRE(bytes > 0);
    if (fails() || bytes > MOCK_MEMORY_BYTES - context()->used_bytes)
        return K_CUDA_ERROR_OUT_OF_MEMORY;
    context()->used_bytes += bytes;
    *pointer = (uintptr_t)make(MEMORY, bytes)->data;
    return 0;
}

unsigned cuMemFree_v2(CUdeviceptr pointer)
{
    LOCK();
    struct object *memory = find(MEMORY, host_pointer(pointer), 1);
    REQUIRE(memory->data == host_pointer(pointer));
    context()->used_bytes -= memory->bytes;
    return destroy(memory);
}

unsigned cuMemHostAlloc(void **data, size_t bytes, unsigned flags)
{
    LOCK();
    REQUIRE(bytes > 0 && flags == K_CU_MEMHOSTALLOC_PORTABLE);
    if (fails())
        return K_CUDA_ERROR_OUT_OF_MEMORY;
    *data = make(PINNED, bytes)->data;
    return 0;
}

unsigned cuMemFreeHost(void *data)
{
    LOCK();
    return destroy(find(PINNED, data, 1));
}

unsigned cuStreamCreate(CUstream *stream, unsigned flags)
{
    LOCK();
    REQUIRE(flags == K_CU_STREAM_NON_BLOCKING);
    if (fails())
        return MOCK_FAILURE;
    *stream = (CUstream)make(STREAM, 0);
    return 0;
}

unsigned cuStreamDestroy_v2(CUstream stream)
{
    LOCK();
    return destroy(find(STREAM, stream, 1));
}

unsigned cuStreamSynchronize(CUstream stream)
{
    LOCK();
    if ((uintptr_t)stream > 2) // those are the default streams
        run_stream(find(STREAM, stream, 1), copy_count);
    return 0;
}

unsigned cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return queue_copy(host_pointer(to), MEMORY, from, PINNED, bytes, stream);
}

unsigned cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return queue_copy(to, PINNED, host_pointer(from), MEMORY, bytes, stream);
}

unsigned cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return queue_copy(host_pointer(to), MEMORY, host_pointer(from), MEMORY, bytes, stream);
}

unsigned cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    LOCK();
    REQUIRE(blocks > 0 && grid_y * grid_z * block_y * block_z == 1 && threads == MOCK_THREADS);
    REQUIRE(!shared_bytes && parameters && !extra);
    const struct object *module = objects;
    Dl_info place;
    REQUIRE(dladdr(function, &place));
    while (module &&
           (module->kind != MODULE || strtol(strrchr(place.dli_fname, '/') + 1, NULL, 10) != module->file))
        module = module->next;
    REQUIRE(module && module->context == context());
    if (fails())
        return MOCK_FAILURE;
    run_stream(find(STREAM, stream, 1), copy_count);
    ((mock_kernel *)function)(blocks, parameters);
    return 0;
}

unsigned cuEventCreate(CUevent *event, unsigned flags)
{
    LOCK();
    REQUIRE(flags == K_CU_EVENT_DEFAULT);
    if (fails())
        return MOCK_FAILURE;
    *event = (CUevent)make(EVENT, 0);
    return 0;
}

unsigned cuEventRecord(CUevent handle, CUstream stream)
{
    LOCK();
    struct object *event = find(EVENT, handle, 1);
    if (fails())
        return MOCK_FAILURE;
    event->stream = find(STREAM, stream, 1);
    event->after = copy_count;
    event->happened = false;
    return 0;
}

unsigned cuEventSynchronize(CUevent handle)
{
    LOCK();
    const struct object *event = find(EVENT, handle, 1);
    REQUIRE(event->stream);
    run_stream(event->stream, event->after);
    return 0;
}

// Each copy takes a millisecond.
unsigned cuEventElapsedTime(float *milliseconds, CUevent first, CUevent second)
{
    LOCK();
    const struct object *begin = find(EVENT, first, 1), *end = find(EVENT, second, 1);
    REQUIRE(begin->happened && end->happened);
    *milliseconds = (float)(end->after - begin->after);
    return 0;
}

unsigned cuEventDestroy_v2(CUevent event)
{
    LOCK();
    return destroy(find(EVENT, event, 1));
}

unsigned cuModuleLoadData(CUmodule *handle, const void *image)
{
    LOCK();
    if (fails())
        return INVALID_IMAGE;
    size_t size;
    memcpy(&size, image, sizeof size);
    struct object *module = make(MODULE, 0);
    module->file = memfd_create("cubin", MFD_CLOEXEC);
    REQUIRE(write(module->file, (const char *)image + sizeof size, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", module->file);
    module->library = dlopen(path, RTLD_NOW);
    REQUIRE(module->library);
    *handle = (CUmodule)module;
    return 0;
}

unsigned cuModuleUnload(CUmodule handle)
{
    LOCK();
    struct object *module = find(MODULE, handle, 1);
    dlclose(module->library);
    close(module->file);
    return destroy(module);
}

unsigned cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    LOCK();
    char launcher[128];
    snprintf(launcher, sizeof launcher, "launch_%s", name);
    *function = dlsym(find(MODULE, module, 1)->library, launcher);
    return *function ? 0 : NOT_FOUND;
}
