// Memory for tensors: how large blocks are aligned and paged.
#ifndef INGOT_BASE_MEMORY_H
#define INGOT_BASE_MEMORY_H

#include <stddef.h>

// A cache line, or a page for a large block.
size_t data_alignment(size_t bytes);

// Asks for huge pages wherever they fit inside the block. Faults on small ones cost more than a pass over it.
void advise_huge_pages(void *memory, size_t bytes);

// Does both. The block is for free(); NULL if there is no memory.
void *allocate_data(size_t bytes);

#endif
