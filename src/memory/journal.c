// A list of saved bytes, the latest first.
#include "memory/journal.h"

#include <string.h>

struct journal_entry {
    struct journal_entry *earlier;
    void *place;
    size_t bytes;
    char saved[];
};

bool journal_save(struct journal *journal, void *place, size_t bytes, struct error *error)
{
    if (!journal || !bytes)
        return true;
    struct journal_entry *entry = heap_alloc(journal->heap, sizeof *entry + bytes, error);
    if (!entry)
        return false;
    *entry = (struct journal_entry){journal->last, place, bytes};
    memcpy(entry->saved, place, bytes);
    journal->last = entry;
    return true;
}

void journal_undo(struct journal *journal)
{
    for (; journal->last; journal->last = journal->last->earlier)
        memcpy(journal->last->place, journal->last->saved, journal->last->bytes);
}
