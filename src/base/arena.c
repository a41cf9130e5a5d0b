// Bump allocation from a chain of blocks.
#include "base/arena.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/types.h"

enum { BLOCK_BYTES = 64 * 1024, SCALAR_ALIGNMENT = 16 };

// AddressSanitizer sees an overrun only if each allocation has a block of its own, and only then can a test
// make each one fail.
#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer) || defined(INGOT_UNSHARED_ARENAS)
enum { SHARED_LIMIT = 0 };
#else
enum { SHARED_LIMIT = BLOCK_BYTES / 4 };
#endif

struct arena_block {
    struct arena_block *next;
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *resource);
    void *resource;
};

static char *add_block(struct arena *arena, size_t bytes)
{
    void *memory = bytes > PTRDIFF_MAX - LINE_BYTES ? NULL : allocate_aligned(LINE_BYTES + bytes, LINE_BYTES);
    if (!memory)
        throw_error(INGOT_NO_MEMORY, "out of memory: could not allocate %zu bytes", bytes);
    struct arena_block *block = memory;
    block->next = arena->blocks;
    arena->blocks = block;
    return (char *)memory + LINE_BYTES;
}

static void *cut(struct arena *arena, size_t bytes, size_t alignment)
{
    if (bytes + 1 > SHARED_LIMIT || bytes == SIZE_MAX)
        return add_block(arena, bytes);
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (!arena->next || padding + bytes > (size_t)(arena->end - arena->next)) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->end = arena->next + BLOCK_BYTES;
        padding = 0;
    }
    char *memory = arena->next + padding;
    arena->next = memory + bytes;
    return memory;
}

static void *allocate(struct arena *arena, size_t bytes, size_t alignment)
{
    if (!arena->watch)
        return cut(arena, bytes, alignment);
    void *memory = cut(arena, bytes ? bytes : 1, alignment);
    arena->watch(arena->watcher, memory, bytes);
    return memory;
}

void arena_free(struct arena *arena)
{
    while (arena->cleanups) {
        struct arena_cleanup *cleanup = arena->cleanups;
        arena->cleanups = cleanup->next;
        cleanup->release(cleanup->resource);
        free(cleanup);
    }
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){0};
    while (block) {
        struct arena_block *next = block->next;
        free(block);
        block = next;
    }
}

void arena_clear(struct arena *arena)
{
    char *start = arena->end ? arena->end - BLOCK_BYTES : NULL;
    struct arena_block **link = &arena->blocks;
    while (*link && (char *)*link + LINE_BYTES != start)
        link = &(*link)->next;
    struct arena_block *kept = *link;
    if (kept)
        *link = kept->next;
    arena_free(arena);
    if (kept) {
        kept->next = NULL;
        *arena = (struct arena){.blocks = kept, .next = start, .end = start + BLOCK_BYTES};
    }
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        throw_error(INGOT_NO_MEMORY, "out of memory: could not allocate %zu items of %zu bytes", count, size);
    return memset(allocate(arena, bytes, SCALAR_ALIGNMENT), 0, bytes);
}

void *arena_alloc_data(struct arena *arena, size_t bytes)
{
    return allocate(arena, bytes, LINE_BYTES);
}

void *arena_copy(struct arena *arena, const void *data, size_t bytes)
{
    enum { LEAST_PADDED = 4 * LINE_BYTES }; // smaller copies would be much padding
    void *copy = allocate(arena, bytes, bytes < LEAST_PADDED ? SCALAR_ALIGNMENT : LINE_BYTES);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_string(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc(arena, size + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_defer(struct arena *arena, void (*release)(void *resource), void *resource)
{
    struct arena_cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup) {
        release(resource);
        throw_error(INGOT_NO_MEMORY, "out of memory");
    }
    *cleanup = (struct arena_cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
}

void *list_grow(struct arena *arena, void *items, int *capacity, size_t item_size)
{
    if (*capacity > INT_MAX / 2)
        throw_error(INGOT_LIMIT, "a list has more than %d items", *capacity);
    int larger = *capacity ? 2 * *capacity : 4;
    void *moved = arena_alloc(arena, (size_t)larger, item_size);
    if (*capacity)
        memcpy(moved, items, (size_t)*capacity * item_size);
    *capacity = larger;
    return moved;
}

static void free_child(void *child)
{
    arena_free(child);
}

struct arena *child_arena(struct arena *parent)
{
    struct arena *child = NEW(parent, struct arena);
    arena_defer(parent, free_child, child);
    return child;
}
