// The disk cache of generated code. Any number of processes may share it, and no failure of it is an error.
//
// An entry is NAME.so, a hard link to the library of the batch in which that function was compiled, or
// NAME.bin, any other product. Each file ends with a checksum.
//
// A name is only a fast hash, and one model must not be able to supply another's code. So an entry also holds
// the source that it was made from, and serves only those who ask with the same.
#ifndef INGOT_CODEGEN_CACHE_H
#define INGOT_CODEGEN_CACHE_H

#include <stdint.h>

#include "base/map.h"
#include "base/text.h"
#include "kernels/fused/nest_call.h"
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
    struct map libraries; // those checked and loaded, by inode
};

// Finds or makes the folder, which stays open until the arena is freed.
struct cache cache_open(struct arena *arena);

// Returns NULL unless the entry is there and sound. The function stays loaded until `keep` is freed, which
// must be the same arena each time.
nest_function *cache_find(struct cache *cache, struct arena *keep, const char *name, const char *source);

// The definition that a library needs beside each function, to hold its source.
void cache_print_source(struct text *text, const char *name, const char *source);

// Enters the library under the name of each of its functions.
void cache_add(struct cache *cache, struct bytes library, const char *const *names, int count);

// The size is 0 unless the entry is there and sound.
struct bytes cache_read(struct cache *cache, const char *name, const char *source);
void cache_write(struct cache *cache, const char *name, const char *source, struct bytes product);

// The prefix, an underscore, and a hash of the text and the seed.
const char *name_by_content(struct arena *arena, const char *prefix, const char *text, uint64_t seed);

// Removes what killed processes left. Then, if the cache is over its limit, removes the entries that were
// used longest ago.
void cache_trim(struct cache *cache);

#endif
