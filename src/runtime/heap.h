// Memory that lasts for one run: the text of strings and the items of sequences.
#ifndef INGOT_RUNTIME_HEAP_H
#define INGOT_RUNTIME_HEAP_H

#include "runtime/allowance.h"

// Starts as {0}, but for the allowance.
struct heap {
    struct heap_block *newest;
    size_t used; // of that block
    struct allowance *allowance;
};

// Aligned for any scalar. NULL, with the error set, for lack of memory.
void *heap_alloc(struct heap *heap, size_t bytes, struct error *error);
char *heap_string(struct heap *heap, const char *text, size_t length, struct error *error); // adds a NUL

void heap_reset(struct heap *heap); // keeps its largest block for the next run, unless memory is limited
void heap_free(struct heap *heap);

#endif
