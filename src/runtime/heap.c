// A bump allocator whose blocks double in size.
#include "runtime/heap.h"

#include <stdlib.h>
#include <string.h>

#include "base/types.h"

enum { FIRST_BLOCK_BYTES = 4096 };

struct heap_block {
    struct heap_block *older;
    size_t capacity;
    max_align_t data[];
};

void *heap_alloc(struct heap *heap, size_t bytes, struct error *error)
{
    bytes = (size_t)round_up((int64_t)bytes, _Alignof(max_align_t));
    if (!heap->newest || bytes > heap->newest->capacity - heap->used) {
        size_t capacity = bytes + (heap->newest ? 2 * heap->newest->capacity : FIRST_BLOCK_BYTES);
        struct heap_block *block = malloc(sizeof *block + capacity);
        if (!block) {
            fail_no_memory(error);
            return NULL;
        }
        *block = (struct heap_block){heap->newest, capacity};
        *heap = (struct heap){block, 0};
    }
    heap->used += bytes;
    return (char *)heap->newest->data + heap->used - bytes;
}

char *heap_string(struct heap *heap, const char *text, size_t length, struct error *error)
{
    char *copy = heap_alloc(heap, length + 1, error);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

void heap_reset(struct heap *heap)
{
    while (heap->newest && heap->newest->older) {
        struct heap_block *block = heap->newest->older;
        heap->newest->older = block->older;
        free(block);
    }
    heap->used = 0;
}

void heap_free(struct heap *heap)
{
    heap_reset(heap);
    free(heap->newest);
    heap->newest = NULL;
}
