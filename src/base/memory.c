// Aligns large blocks to pages, and asks for huge ones.
#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/types.h"

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20, LARGE_BYTES = 128 << 10 };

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

void *allocate_data(size_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, data_alignment(bytes), bytes ? bytes : 1) != 0)
        return NULL;
    advise_huge_pages(memory, bytes);
    return memory;
}
