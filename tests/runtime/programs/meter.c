// Stands in front of glibc's allocator, and keeps count of what is allocated.
#include "meter.h"

#include <errno.h>
#include <malloc.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *memory);

atomic_long meter_blocks, meter_bytes, meter_allocations, meter_peak_bytes;

static void *count(void *memory, long sign)
{
    if (!memory)
        return NULL;
    meter_blocks += sign;
    meter_allocations += sign > 0;
    long change = sign * (long)malloc_usable_size(memory);
    long bytes = atomic_fetch_add(&meter_bytes, change) + change;
    if (bytes > meter_peak_bytes)
        meter_peak_bytes = bytes;
    return memory;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *malloc(size_t size)
{
    return count(__libc_malloc(size), 1);
}

void *calloc(size_t items, size_t size)
{
    return count(__libc_calloc(items, size), 1);
}

void *realloc(void *memory, size_t size)
{
    void *moved = __libc_realloc(count(memory, -1), size);
    count(moved || !size ? moved : memory, 1);
    return moved;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return count(__libc_memalign(alignment, size), 1);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = aligned_alloc(alignment, size);
    return *memory ? 0 : ENOMEM;
}

void free(void *memory)
{
    __libc_free(count(memory, -1));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
