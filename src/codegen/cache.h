// The disk cache of generated functions. Any number of processes may share it, and no failure of it is an
// error.
//
// An entry is NAME.so: a hard link to the library of the batch in which the function was compiled. A library
// ends with a checksum of the rest. So does NAME.bin, which is a module of GPU kernels.
#ifndef INGOT_CODEGEN_CACHE_H
#define INGOT_CODEGEN_CACHE_H

#include <stdint.h>

#include "base/file.h"
#include "base/map.h"
#include "runtime/nest_call.h"

struct cache {
    struct arena *arena;
    const char *folder; // NULL if there is none that is safe to use
    int64_t limit_bytes;
    struct map libraries; // those checked and loaded, by inode
};

// Finds or makes the folder.
struct cache cache_open(struct arena *arena);

// Returns NULL unless the entry is there and sound. The function stays loaded until `keep` is freed, which
// must be the same arena each time.
nest_function *cache_find(struct cache *cache, struct arena *keep, const char *name);

// Enters a copy of the library under the name of each of its functions.
void cache_add(struct cache *cache, const char *library_path, const char *const *names, int count);

// A module's name starts with "gpu_", and that of a compiled library's runtime with "runtime_". The size is 0
// unless the entry is there and sound.
struct bytes cache_read(struct cache *cache, const char *name);
void cache_write(struct cache *cache, const char *name, struct bytes module);

// The prefix, an underscore, and a hash of the text and the seed.
const char *name_by_content(struct arena *arena, const char *prefix, const char *text, uint64_t seed);

// Makes the folder and those above it, as far as it can.
void make_folders(char *path);

// If the cache is over its limit, removes the entries that were used longest ago.
void cache_trim(struct cache *cache);

#endif
