// Finds which of many blocks of memory another one overlaps, without trying each.
#ifndef INGOT_MEMORY_SPANS_H
#define INGOT_MEMORY_SPANS_H

#include <stddef.h>
#include <stdint.h>

// The memory of one of a model's ports. An empty one overlaps nothing.
struct span {
    uintptr_t begin, end;
    int port;
};

// One for each port, all empty, for free(). NULL for lack of memory.
struct span *spans_create(int count);

static inline void span_set(struct span *span, const void *data, size_t bytes)
{
    span->begin = bytes ? (uintptr_t)data : 0;
    span->end = span->begin + bytes;
}

// By address. It is one pass, with no allocation, when they are in the order of the last time.
void spans_sort(struct span *spans, int count);

// Among sorted spans that do not overlap each other. NULL if none overlaps the block.
const struct span *spans_find(const struct span *spans, int count, const void *data, size_t bytes);

#endif
