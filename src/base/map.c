// Open addressing with linear probing.
#include "base/map.h"

#include <stdint.h>
#include <string.h>

struct map_entry {
    uint32_t hash, key_size;
    const void *key; // NULL in an empty entry
    void *value;
};

// Ours rather than xxHash's, because the runtime links against libc alone.
static uint32_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, size - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * 0x9e3779b97f4a7c15U >> 32);
}

static struct map_entry *find(const struct map *map, uint32_t hash, const void *key, size_t key_size)
{
    for (size_t at = hash;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key)
            return entry;
        if (entry->hash == hash && entry->key_size == key_size &&
            (!key_size || memcmp(entry->key, key, key_size) == 0))
            return entry;
    }
}

static void grow(struct arena *arena, struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    larger.entries = NEW_ARRAY(arena, struct map_entry, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const struct map_entry *entry = &map->entries[i];
        if (entry->key)
            *find(&larger, entry->hash, entry->key, entry->key_size) = *entry;
    }
    *map = larger;
}

void *map_get(const struct map *map, const void *key, size_t key_size)
{
    return map->count ? find(map, hash_bytes(key, key_size), key, key_size)->value : NULL;
}

void **map_slot(struct arena *arena, struct map *map, const void *key, size_t key_size)
{
    if (key_size > UINT32_MAX)
        throw_error(INGOT_LIMIT, "a name or a key is longer than the limit of 4 GiB");
    if (4 * map->count >= 3 * map->capacity)
        grow(arena, map);
    uint32_t hash = hash_bytes(key, key_size);
    struct map_entry *entry = find(map, hash, key, key_size);
    if (!entry->key) {
        *entry = (struct map_entry){hash, (uint32_t)key_size, arena_copy(arena, key, key_size), NULL};
        map->count++;
    }
    return &entry->value;
}

int *map_number(struct arena *arena, struct map *map, const void *key, size_t key_size)
{
    void **slot = map_slot(arena, map, key, key_size);
    if (!*slot)
        *slot = arena_copy(arena, &(int){-1}, sizeof(int));
    return *slot;
}

void *map_get_name(const struct map *map, const char *name)
{
    return map_get(map, name, strlen(name));
}

void map_put_name(struct arena *arena, struct map *map, const char *name, const void *value)
{
    *map_slot(arena, map, name, strlen(name)) = (void *)value;
}
