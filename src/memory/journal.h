// Keeps the bytes that a run writes over in place, so that a failed run can be undone.
#ifndef INGOT_MEMORY_JOURNAL_H
#define INGOT_MEMORY_JOURNAL_H

#include "memory/heap.h"

// Its entries live in the heap, so it is emptied when that is reset.
struct journal {
    struct heap *heap;
    struct journal_entry *last;
};

// Call before writing over them. A NULL journal keeps nothing.
bool journal_save(struct journal *journal, void *place, size_t bytes, struct error *error);
void journal_undo(struct journal *journal); // and empties it

#endif
