// Blocks for arenas and tensors. This is all that base needs of the system, and os/pages.c supplies it.
#ifndef INGOT_BASE_MEMORY_H
#define INGOT_BASE_MEMORY_H

#include <stddef.h>

// For tensors: a cache line, or a page for a large block.
size_t data_alignment(size_t bytes);

// Asks for huge pages wherever they fit inside the block. Faults on small ones cost more than a pass over it.
void advise_huge_pages(void *memory, size_t bytes);

// These ask for huge pages too. The block is for free(); NULL if there is no memory.
void *allocate_aligned(size_t bytes, size_t alignment);
void *allocate_data(size_t bytes); // with data_alignment()

#endif
