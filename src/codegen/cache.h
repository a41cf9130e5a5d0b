// The disk cache of generated code. Any number of processes may share it, and no failure of it is an error.
//
// An entry is a file that holds a product, the name and the source of each thing that was compiled into it,
// and a checksum. It has a hard link for each of those names.
//
// A name is only a fast hash, and one model must not be able to supply another's code. So an entry serves
// only those who ask with the same source.
#ifndef INGOT_CODEGEN_CACHE_H
#define INGOT_CODEGEN_CACHE_H

#include "base/map.h"
#include "os/trusted_folder.h"

// The first word of an entry's name.
#define CACHED_NEST "nest"
#define CACHED_GPU_MODULE "gpu"
#define CACHED_RUNTIME "runtime"

struct cache {
    struct arena *arena;
    struct trusted_folder folder;
    const char *path;    // for messages
    const char *problem; // the last reason why it could not serve or keep an entry, or NULL
    int64_t limit_bytes;
    struct map known; // each name in the entries that have been read
};

// Finds or makes the folder, which stays open until the arena is freed.
struct cache cache_open(struct arena *arena);

// The product lies in the cache's arena. Its size is 0 unless the entry is there and sound.
struct bytes cache_read(struct cache *cache, const char *name, const char *source);

// The function of that name, in a product that is a shared library, or NULL. It stays loaded until `keep` is
// freed, which must be the same arena each time.
void *cache_find(struct cache *cache, struct arena *keep, const char *name, const char *source);

void cache_write(struct cache *cache, struct bytes product, const char *const *names,
                 const char *const *sources, int count);

// The prefix, an underscore, and a hash of the text and the seed.
const char *name_by_content(struct arena *arena, const char *prefix, const char *text, uint64_t seed);

// Removes what killed processes left. Then, if the cache is over its limit, removes the entries that were
// used longest ago.
void cache_trim(struct cache *cache);

#endif
