// An arena that knows the size of each of its allocations.
#include "deploy/deploy.h"

static void note_allocation(void *watcher, const void *memory, size_t bytes)
{
    struct ledger *ledger = watcher;
    size_t *size = arena_copy(ledger->arena, &bytes, sizeof bytes);
    *map_slot(ledger->arena, &ledger->sizes, &memory, sizeof memory) = size;
}

static void free_watched(void *ledger)
{
    arena_free(&((struct ledger *)ledger)->watched);
}

struct ledger *ledger_create(struct arena *arena)
{
    struct ledger *ledger = NEW(arena, struct ledger);
    *ledger = (struct ledger){.arena = arena, .watched = {.watch = note_allocation, .watcher = ledger}};
    arena_defer(arena, free_watched, ledger);
    return ledger;
}

size_t ledger_size(const struct ledger *ledger, const void *allocation)
{
    const size_t *size = map_get(&ledger->sizes, &allocation, sizeof allocation);
    if (!size)
        abandon(INGOT_INTERNAL, "the program points to memory that is not an allocation of its own");
    return *size;
}
