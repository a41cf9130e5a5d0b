// Memory that lasts for one run at most: the text of strings and the items of sequences.
#ifndef INGOT_MEMORY_HEAP_H
#define INGOT_MEMORY_HEAP_H

#include "memory/quota.h"

// Starts as {0}, but for the quota.
struct heap {
    struct heap_block *newest;
    struct heap_block *shared; // the one that small items come from
    struct heap_block *spares; // to be used again, in this order
    size_t bytes;              // of the blocks in use
    struct quota *quota;
    const char *what; // it is for, in a message; NULL for sequences and strings
};

// Aligned for any scalar. NULL, with the error set, for lack of memory.
void *heap_alloc(struct heap *heap, size_t bytes, struct error *error);
// Likewise, for an item that may hold the addresses of others.
void *heap_alloc_linked(struct heap *heap, size_t bytes, struct error *error);
char *heap_string(struct heap *heap, const char *text, size_t length, struct error *error); // adds a NUL

void heap_reset(struct heap *heap); // keeps its blocks for the next run, unless memory is limited
void heap_free(struct heap *heap);

// ---- Collecting garbage ----

// What has been allocated since some moment, such as the start of a loop. Items never change, so no older one
// points to these.
struct generation {
    struct heap *heap;
    const struct heap_block *older;
    size_t older_bytes;
    size_t kept_bytes, root_bytes; // at the last collection
};

// Memory that may hold addresses of items, among other things.
struct roots {
    const void *data;
    size_t bytes;
};

struct generation generation_begin(struct heap *heap);

// Whether it has grown by enough to pay for a look through the roots and what they lead to.
bool generation_is_ripe(const struct generation *generation);

// Frees each of its blocks that the roots do not lead to. Nothing moves. Any word that could be an address
// counts as one, so nobody need know which tensors hold boxes.
bool generation_collect(struct generation *generation, struct roots (*roots_at)(void *argument, int index),
                        int count, void *argument, struct error *error);

#endif
