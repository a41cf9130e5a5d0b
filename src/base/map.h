// A hash map from byte strings to pointers, in an arena.
#ifndef INGOT_BASE_MAP_H
#define INGOT_BASE_MAP_H

#include "base/arena.h"

// Starts as {0}.
struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

void *map_get(const struct map *map, const void *key, size_t key_size); // NULL when absent

// The place of the key's value, which is NULL for a new key. The key is copied. Valid until the next call.
void **map_slot(struct arena *arena, struct map *map, const void *key, size_t key_size);

// The key's value as a number, which is -1 for a new key. Valid as long as the arena.
int *map_number(struct arena *arena, struct map *map, const void *key, size_t key_size);

void *map_get_name(const struct map *map, const char *name);
void map_put_name(struct arena *arena, struct map *map, const char *name, const void *value);

static inline void *map_get_id(const struct map *map, int id)
{
    return map_get(map, &id, sizeof id);
}

static inline void map_put_id(struct arena *arena, struct map *map, int id, const void *value)
{
    *map_slot(arena, map, &id, sizeof id) = (void *)value;
}

#endif
