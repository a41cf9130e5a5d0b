// Allocates large blocks, and maps and gives back pages.
#include "os/pages.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/types.h"

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20, LARGE_BYTES = 128 << 10 };

// ---- Blocks ----

// A load waits for an earlier store whose address has the same low 12 bits. Large arrays from malloc start 16
// bytes into a page, so a result that started a line into one would stall every load: an add took 25% longer.
size_t data_alignment(size_t bytes)
{
    return bytes < LARGE_BYTES ? LINE_BYTES : PAGE_BYTES;
}

void advise_huge_pages(void *memory, size_t bytes)
{
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE_BYTES;
    if (bytes >= skipped + HUGE_PAGE_BYTES)
        madvise((char *)memory + skipped, (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                MADV_HUGEPAGE);
}

void *allocate_aligned(size_t bytes, size_t alignment)
{
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, bytes ?: 1) != 0)
        return NULL;
    advise_huge_pages(memory, bytes);
    return memory;
}

void *allocate_data(size_t bytes)
{
    return allocate_aligned(bytes, data_alignment(bytes));
}

// ---- Mappings ----

void *map_zeros(size_t size, bool sparse)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0);
    void *pages = mmap(NULL, size ?: 1, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
        return NULL;
    if (!sparse)
        advise_huge_pages(pages, size);
    return pages;
}

void unmap_pages(struct bytes pages)
{
    if (pages.data)
        munmap((void *)pages.data, pages.size ?: 1);
}

static void unmap_owned(void *pages)
{
    unmap_pages(*(struct bytes *)pages);
}

struct bytes *own_pages(struct arena *arena)
{
    struct bytes *pages = NEW(arena, struct bytes);
    arena_defer(arena, unmap_owned, pages);
    return pages;
}

void *reserve_pages(struct arena *arena, size_t size, bool sparse)
{
    struct bytes *pages = own_pages(arena);
    *pages = (struct bytes){map_zeros(size, sparse), size};
    if (!pages->data)
        throw_error(INGOT_NO_MEMORY, "out of memory: could not allocate %zu bytes", size);
    return (void *)pages->data;
}

static struct bytes whole_pages(struct bytes part)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)part.data % page;
    return part.size < skipped
               ? (struct bytes){0}
               : (struct bytes){(const char *)part.data + skipped, (part.size - skipped) / page * page};
}

void discard_pages(struct bytes part)
{
    part = whole_pages(part);
    madvise((void *)part.data, part.size, MADV_DONTNEED);
}

void trim_heap(void)
{
    malloc_trim(0);
}
