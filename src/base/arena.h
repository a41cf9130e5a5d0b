// Arenas, and the growable lists that live in them.
//
// Running out of memory calls throw_error(), so allocate only inside try_call(), and never test for NULL.
#ifndef INGOT_BASE_ARENA_H
#define INGOT_BASE_ARENA_H

#include <stddef.h>

#include "base/error.h"

struct bytes {
    const void *data;
    size_t size;
};

// Starts as {0}.
struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next, *end;
    // If set, it is told of each allocation, and no two of those have one address.
    void (*watch)(void *watcher, const void *memory, size_t bytes);
    void *watcher;
};

void arena_free(struct arena *arena);  // leaves it empty and usable
void arena_clear(struct arena *arena); // likewise, but keeps a block for what comes next

// Zeroed, and aligned for any scalar.
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
// For tensor data: not zeroed, and aligned to a cache line.
void *arena_alloc_data(struct arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t bytes) __attribute__((returns_nonnull));
char *arena_string(struct arena *arena, const char *text, size_t length); // adds a NUL
char *arena_text(struct arena *arena, const char *text);                  // copies up to the NUL
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

// Calls release(resource) when the arena is freed, newest first, or at once if memory has run out.
void arena_defer(struct arena *arena, void (*release)(void *resource), void *resource);

// An arena that may be freed early, and is otherwise freed with `parent`.
struct arena *child_arena(struct arena *parent);

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// A list starts as {0}. A push may move its items.
#define LIST(type) \
    struct { \
        __typeof__(type) *items; \
        int count, capacity; \
    }

void *list_grow(struct arena *arena, void *items, int *capacity, size_t item_size);

// A copy of its items that takes no more room than they need.
#define LIST_COPY(arena, list) arena_copy(arena, (list).items, (size_t)(list).count * sizeof *(list).items)

#define LIST_PUSH(arena, list, ...) \
    do { \
        __typeof__(*(list)->items) pushed_ = __VA_ARGS__; \
        if ((list)->count == (list)->capacity) \
            (list)->items = list_grow(arena, (list)->items, &(list)->capacity, sizeof pushed_); \
        (list)->items[(list)->count++] = pushed_; \
    } while (0)

#endif
