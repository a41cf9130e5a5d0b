// A bump allocator, with a block for each large item, and a collector that marks and sweeps whole blocks.
#include "memory/heap.h"

#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "memory/spans.h"

enum {
    SHARED_BLOCK_BYTES = 4096,
    MOST_SHARED_ITEM_BYTES = SHARED_BLOCK_BYTES / 4,
    LEAST_RIPE_BYTES = 1 << 20,
    ALIGNMENT = _Alignof(max_align_t),
};

struct heap_block {
    struct heap_block *next; // in use, the one before it; among the spares, the one after
    size_t capacity, used;
    bool holds_addresses, is_marked;
    struct heap_block *next_unread; // of those that are marked and hold addresses
    max_align_t data[];
};

// A block also takes its header, malloc's, and two spans while the collector sorts.
static size_t charge_for(size_t capacity)
{
    return capacity + sizeof(struct heap_block) + ALIGNMENT + 2 * sizeof(struct span);
}

static void free_block(struct heap *heap, struct heap_block *block)
{
    quota_give_back(heap->quota, charge_for(block->capacity));
    free(block);
}

// A run that is like the last finds each spare as it needs it. Those that do not fit are freed.
static struct heap_block *take_spare(struct heap *heap, size_t bytes)
{
    while (heap->spares) {
        struct heap_block *block = heap->spares;
        heap->spares = block->next;
        if (bytes <= block->capacity && block->capacity / 2 <= bytes)
            return block;
        free_block(heap, block);
    }
    return NULL;
}

static struct heap_block *make_block(struct heap *heap, size_t bytes, struct error *error)
{
    const char *what = heap->what ?: "sequences and strings";
    if (!quota_take(heap->quota, charge_for(bytes), what, error))
        return NULL;
    struct heap_block *block = malloc(sizeof *block + bytes);
    if (block) {
        block->capacity = bytes;
    } else {
        quota_give_back(heap->quota, charge_for(bytes));
        fail_to_allocate(error, bytes, what);
    }
    return block;
}

static struct heap_block *add_block(struct heap *heap, size_t bytes, struct error *error)
{
    struct heap_block *block = take_spare(heap, bytes) ?: make_block(heap, bytes, error);
    if (block) {
        *block = (struct heap_block){.next = heap->newest, .capacity = block->capacity};
        heap->newest = block;
        heap->bytes += block->capacity;
    }
    return block;
}

void *heap_alloc(struct heap *heap, size_t bytes, struct error *error)
{
    bytes = (size_t)round_up(max_int((int64_t)bytes, 1), ALIGNMENT);
    struct heap_block *block = heap->shared;
    if (bytes > MOST_SHARED_ITEM_BYTES)
        block = add_block(heap, bytes, error);
    else if (!block || bytes > block->capacity - block->used)
        block = heap->shared = add_block(heap, SHARED_BLOCK_BYTES, error);
    if (!block)
        return NULL;
    block->used += bytes;
    return (char *)block->data + block->used - bytes;
}

// In a block of its own, lest a live neighbour keep all that it points to.
void *heap_alloc_linked(struct heap *heap, size_t bytes, struct error *error)
{
    struct heap_block *block = add_block(heap, bytes, error);
    if (!block)
        return NULL;
    block->used = bytes;
    block->holds_addresses = true;
    return block->data;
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

// Takes the block at `link` out of use.
static void retire(struct heap *heap, struct heap_block **link)
{
    struct heap_block *block = *link;
    *link = block->next;
    heap->bytes -= block->capacity;
    if (block == heap->shared)
        heap->shared = NULL;
    if (heap->quota && heap->quota->limit) {
        free_block(heap, block);
    } else {
        block->next = heap->spares;
        heap->spares = block;
    }
}

void heap_reset(struct heap *heap)
{
    while (heap->newest)
        retire(heap, &heap->newest);
}

void heap_free(struct heap *heap)
{
    heap_reset(heap);
    take_spare(heap, SIZE_MAX);
}

// ---- Collecting garbage ----

struct generation generation_begin(struct heap *heap)
{
    return (struct generation){.heap = heap, .older = heap->newest, .older_bytes = heap->bytes};
}

bool generation_is_ripe(const struct generation *generation)
{
    const struct heap *heap = generation->heap;
    size_t grown = heap->bytes - generation->older_bytes - generation->kept_bytes;
    if (grown == 0)
        return false;
    size_t enough =
        (size_t)max_int((int64_t)(generation->kept_bytes + generation->root_bytes), LEAST_RIPE_BYTES);
    return grown >= quota_stretch(heap->quota, 0, enough);
}

struct marking {
    struct span *spans; // of the blocks' data, by address
    int count;
    struct heap_block *unread;
};

static void mark_from(struct marking *marking, struct roots roots)
{
    uintptr_t low = marking->spans[0].begin, high = marking->spans[marking->count - 1].end;
    for (size_t at = 0; at + sizeof(char *) <= roots.bytes; at += sizeof(char *)) {
        char *address;
        memcpy((void *)&address, (const char *)roots.data + at, sizeof address);
        const struct span *span = (uintptr_t)address - low < high - low
                                      ? spans_find(marking->spans, marking->count, address, 1)
                                      : NULL;
        if (!span)
            continue;
        struct heap_block *block =
            (void *)(address - ((uintptr_t)address - span->begin) - offsetof(struct heap_block, data));
        if (!block->is_marked && block->holds_addresses) {
            block->next_unread = marking->unread;
            marking->unread = block;
        }
        block->is_marked = true;
    }
}

static bool start_marking(const struct generation *generation, struct marking *marking, struct error *error)
{
    for (struct heap_block *block = generation->heap->newest; block != generation->older; block = block->next)
        marking->count++;
    struct span *span = marking->spans = spans_create(marking->count);
    if (!span)
        return fail_no_memory(error);
    for (struct heap_block *block = generation->heap->newest; block != generation->older;
         block = block->next) {
        span_set(span++, block->data, block->used);
        block->is_marked = false;
    }
    spans_sort(marking->spans, marking->count);
    return true;
}

bool generation_collect(struct generation *generation, struct roots (*roots_at)(void *argument, int index),
                        int count, void *argument, struct error *error)
{
    struct heap *heap = generation->heap;
    struct marking marking = {0};
    if (!start_marking(generation, &marking, error))
        return false;
    generation->root_bytes = 0;
    for (int i = 0; i < count; i++) {
        struct roots roots = roots_at(argument, i);
        generation->root_bytes += roots.bytes;
        mark_from(&marking, roots);
    }
    for (struct heap_block *block; (block = marking.unread);) {
        marking.unread = block->next_unread;
        mark_from(&marking, (struct roots){block->data, block->used});
    }
    free(marking.spans);
    for (struct heap_block **link = &heap->newest; *link != generation->older;) {
        if ((*link)->is_marked)
            link = &(*link)->next;
        else
            retire(heap, link);
    }
    generation->kept_bytes = heap->bytes - generation->older_bytes;
    return true;
}
