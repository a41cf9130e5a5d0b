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

static bool add_block(struct heap *heap, size_t bytes, struct error *error)
{
    static const char what[] = "sequences and strings";
    size_t wanted = bytes + (heap->newest ? 2 * heap->newest->capacity : FIRST_BLOCK_BYTES);
    size_t capacity = allowance_stretch(heap->allowance, bytes, wanted);
    if (!allowance_take(heap->allowance, capacity, what, error))
        return false;
    struct heap_block *block = malloc(sizeof *block + capacity);
    if (!block) {
        allowance_give_back(heap->allowance, capacity);
        return fail_to_allocate(error, capacity, what);
    }
    *block = (struct heap_block){heap->newest, capacity};
    heap->newest = block;
    heap->used = 0;
    return true;
}

void *heap_alloc(struct heap *heap, size_t bytes, struct error *error)
{
    bytes = (size_t)round_up((int64_t)bytes, _Alignof(max_align_t));
    if ((!heap->newest || bytes > heap->newest->capacity - heap->used) && !add_block(heap, bytes, error))
        return NULL;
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

// Frees the block at `link` and all older ones.
static void free_from(struct heap *heap, struct heap_block **link)
{
    while (*link) {
        struct heap_block *block = *link;
        *link = block->older;
        allowance_give_back(heap->allowance, block->capacity);
        free(block);
    }
    heap->used = 0;
}

void heap_reset(struct heap *heap)
{
    if (heap->newest)
        free_from(heap, heap->allowance && heap->allowance->limit ? &heap->newest : &heap->newest->older);
}

void heap_free(struct heap *heap)
{
    free_from(heap, &heap->newest);
}
