// An arena that knows the size of each of its allocations.
#include "export/export.h"

static void note_allocation(void *watcher, const void *memory, size_t bytes)
{
    struct sized_arena *sized_arena = watcher;
    size_t *size = arena_copy(sized_arena->arena, &bytes, sizeof bytes);
    *map_slot(sized_arena->arena, &sized_arena->sizes, &memory, sizeof memory) = size;
}

static void free_watched(void *sized_arena)
{
    arena_free(&((struct sized_arena *)sized_arena)->watched);
}

struct sized_arena *sized_arena_create(struct arena *arena)
{
    struct sized_arena *sized_arena = NEW(arena, struct sized_arena);
    *sized_arena =
        (struct sized_arena){.arena = arena, .watched = {.watch = note_allocation, .watcher = sized_arena}};
    arena_defer(arena, free_watched, sized_arena);
    return sized_arena;
}

size_t sized_arena_size(const struct sized_arena *sized_arena, const void *allocation)
{
    const size_t *size = map_get(&sized_arena->sizes, &allocation, sizeof allocation);
    if (!size)
        throw_error(INGOT_INTERNAL, "the program points to memory that is not an allocation of its own");
    return *size;
}
