// Pages of memory, straight from the system.
#ifndef INGOT_OS_PAGES_H
#define INGOT_OS_PAGES_H

#include "base/arena.h"

// Zeros, which take no memory until they are written. Unless they will stay `sparse`, more than the machine
// has is refused. NULL on failure.
void *map_zeros(size_t size, bool sparse);
void unmap_pages(struct bytes pages);

// The same zeros, until the arena is freed. Throws on failure.
void *reserve_pages(struct arena *arena, size_t size, bool sparse);
// An empty place for a mapping, which is unmapped when the arena is freed.
struct bytes *own_pages(struct arena *arena);

// Gives back the pages that lie wholly in `part`. They then read as zeros, or as the file that is mapped
// there.
void discard_pages(struct bytes part);

// Gives back the pages that the C library keeps for blocks that have been freed.
void trim_heap(void);

#endif
