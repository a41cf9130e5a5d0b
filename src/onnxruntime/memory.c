// Descriptions of memory, and allocators. All memory is the host's.
#include <stdio.h>

#include "table.h"

enum { DEVICE_CPU = 0, DEVICE_GPU = 1, ALIGNMENT = 64 };

const struct memory_info host_memory = {.name = "Cpu"};

static status CreateMemoryInfo(const char *name, int allocator_type, int id, int memory_type,
                               struct memory_info **made)
{
    struct memory_info info = {allocator_type, id, memory_type,
                               strcmp(name, "Cpu") == 0 ? DEVICE_CPU : DEVICE_GPU, ""};
    snprintf(info.name, sizeof info.name, "%s", name);
    return make_object(&info, sizeof info, (void *)made);
}

static status CreateCpuMemoryInfo(int allocator_type, int memory_type, struct memory_info **made)
{
    return CreateMemoryInfo("Cpu", allocator_type, 0, memory_type, made);
}

static status CreateMemoryInfo_V2(const char *name, int device_type, uint32_t vendor __attribute__((unused)),
                                  int32_t id, int device_memory_type __attribute__((unused)),
                                  size_t alignment __attribute__((unused)), int allocator_type,
                                  struct memory_info **made)
{
    status failure = CreateMemoryInfo(name, allocator_type, id, 0, made);
    if (!failure)
        (*made)->device_type = device_type;
    return failure;
}

static status CompareMemoryInfo(const struct memory_info *a, const struct memory_info *b, int *order)
{
    *order = memcmp(a, b, sizeof *a) == 0 ? 0 : -1;
    return NULL;
}

#define GETTER(name, type, member) \
    static status name(const struct memory_info *info, __typeof__(type) *result) \
    { \
        *result = info->member; \
        return NULL; \
    }
GETTER(MemoryInfoGetName, const char *, name)
GETTER(MemoryInfoGetId, int, id)
GETTER(MemoryInfoGetMemType, int, memory_type)
GETTER(MemoryInfoGetType, int, allocator_type)
GETTER(MemoryInfoGetDeviceType, int, device_type)

status check_host_memory(const struct memory_info *info)
{
    if (!info)
        return refuse(ORT_INVALID_ARGUMENT, "the memory's description is NULL");
    return info->device_type == DEVICE_CPU
               ? NULL
               : refuse(ORT_INVALID_ARGUMENT, "expected the CPU's memory, got '%s'", info->name);
}

// ---- Allocators ----

static void *allocate_on_host(struct allocator *self __attribute__((unused)), size_t bytes)
{
    void *memory = NULL;
    return posix_memalign(&memory, ALIGNMENT, bytes) == 0 ? memory : NULL;
}

static void release_on_host(struct allocator *self __attribute__((unused)), void *memory)
{
    free(memory);
}

static const struct memory_info *describe_host(const struct allocator *self __attribute__((unused)))
{
    return &host_memory;
}

// Later versions add functions, which callers then count on.
struct allocator host_allocator = {17, allocate_on_host, release_on_host, describe_host, {NULL}};

status allocate(struct allocator *allocator, size_t bytes, void *place)
{
    if (!allocator)
        return refuse(ORT_INVALID_ARGUMENT, "the allocator is NULL");
    *(void **)place = allocator->allocate(allocator, bytes ?: 1);
    return *(void **)place ? NULL : no_memory();
}

status allocate_text(struct allocator *allocator, const char *text, char **copy)
{
    status failure = allocate(allocator, strlen(text) + 1, (void *)copy);
    if (!failure)
        memcpy(*copy, text, strlen(text) + 1);
    return failure;
}

static status AllocatorFree(struct allocator *allocator, void *memory)
{
    allocator->release(allocator, memory);
    return NULL;
}

static status AllocatorGetInfo(const struct allocator *allocator, const struct memory_info **info)
{
    *info = allocator->info(allocator);
    return NULL;
}

static status GetAllocatorWithDefaultOptions(struct allocator **allocator)
{
    *allocator = &host_allocator;
    return NULL;
}

// Of a session, or of an environment.
static status CreateAllocator(const void *owner __attribute__((unused)), const struct memory_info *info,
                              struct allocator **allocator)
{
    return check_host_memory(info) ?: GetAllocatorWithDefaultOptions(allocator);
}

static status GetTensorMemoryInfo(const void *value __attribute__((unused)), const struct memory_info **info)
{
    *info = &host_memory;
    return NULL;
}

static status describe_ports(const void *session __attribute__((unused)), const struct memory_info **infos,
                             size_t count)
{
    for (size_t i = 0; i < count; i++)
        infos[i] = &host_memory;
    return NULL;
}

static status CreateArenaCfg(size_t most __attribute__((unused)), int strategy __attribute__((unused)),
                             int first __attribute__((unused)), int dead __attribute__((unused)), void **made)
{
    return make_object(NULL, 1, (void *)made);
}

static status CreateArenaCfgV2(const char *const *keys __attribute__((unused)),
                               const size_t *values __attribute__((unused)),
                               size_t count __attribute__((unused)), void **made)
{
    return make_object(NULL, 1, (void *)made);
}

const struct entry memory_entries[] = {
    ENTRY(CreateMemoryInfo),
    ENTRY(CreateCpuMemoryInfo),
    ENTRY(CreateMemoryInfo_V2),
    ENTRY(CompareMemoryInfo),
    ENTRY(MemoryInfoGetName),
    ENTRY(MemoryInfoGetId),
    ENTRY(MemoryInfoGetMemType),
    ENTRY(MemoryInfoGetType),
    ENTRY(MemoryInfoGetDeviceType),
    ENTRY_AS(MemoryInfoGetDeviceMemType, do_nothing), // 0, the default
    ENTRY_AS(MemoryInfoGetVendorId, do_nothing),      // likewise
    ENTRY_AS(ReleaseMemoryInfo, free),
    ENTRY_AS(AllocatorAlloc, allocate),
    ENTRY(AllocatorFree),
    ENTRY(AllocatorGetInfo),
    ENTRY(GetAllocatorWithDefaultOptions),
    ENTRY(CreateAllocator),
    ENTRY_AS(GetSharedAllocator, CreateAllocator),
    ENTRY_AS(ReleaseAllocator, do_nothing),
    ENTRY(GetTensorMemoryInfo),
    ENTRY_AS(SessionGetMemoryInfoForInputs, describe_ports),
    ENTRY_AS(SessionGetMemoryInfoForOutputs, describe_ports),
    // Ingot has its own way with the memory of runs.
    ENTRY(CreateArenaCfg),
    ENTRY(CreateArenaCfgV2),
    ENTRY_AS(ReleaseArenaCfg, free),
    ENTRY_AS(CreateAndRegisterAllocator, do_nothing),
    ENTRY_AS(CreateAndRegisterAllocatorV2, do_nothing),
    ENTRY_AS(RegisterAllocator, do_nothing),
    ENTRY_AS(UnregisterAllocator, do_nothing),
    {0},
};
