// Opens the cache, and finds and adds its entries.
#include "codegen/cache.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "os/environment.h"
#include "os/shared_object.h"

enum { LIMIT_BYTES = 64 << 20 };

// A file is the product, then names and sources in turn, each with a NUL, and then this.
struct trailer {
    uint64_t product_bytes;
    XXH128_hash_t checksum; // of all before the trailer, with the product's size as the seed
};

struct entry {
    const char *file;
    struct bytes product;
    struct shared_object library; // once it has been asked for
};

struct item {
    const char *source;
    struct entry *entry;
};

// ---- The folder ----

static const char *folder_path(struct arena *arena)
{
    const char *own = environment_value("INGOT_CACHE_DIR");
    const char *caches = environment_value("XDG_CACHE_HOME");
    const char *home = environment_value("HOME");
    if (own)
        return arena_format(arena, "%s/kernels", own);
    if (caches && *caches == '/')
        return arena_format(arena, "%s/ingot/kernels", caches);
    return home ? arena_format(arena, "%s/.cache/ingot/kernels", home) : NULL;
}

struct cache cache_open(struct arena *arena)
{
    struct cache cache = {
        .arena = arena, .folder.descriptor = -1, .path = folder_path(arena), .limit_bytes = LIMIT_BYTES};
    const char *problem = cache.path ? trusted_folder_open(arena, cache.path, &cache.folder) : NULL;
    if (!cache.path)
        cache.problem = "there is no kernel cache: none of INGOT_CACHE_DIR, XDG_CACHE_HOME and HOME is set";
    else if (problem)
        cache.problem = arena_format(arena, "cannot use the kernel cache '%s': %s", cache.path, problem);
    return cache;
}

// ---- Reading ----

static void refuse(struct cache *cache, const char *file, const char *problem)
{
    cache->problem = arena_format(cache->arena, "cannot use the kernel cache's entry '%s/%s': %s",
                                  cache->path, file, problem);
}

// Makes all its names known. Returns false if it is damaged.
static bool read_entry(struct cache *cache, const struct open_file *file)
{
    struct trailer trailer;
    if (file->size <= sizeof trailer || file->size > LIMIT_BYTES)
        return false;
    char *data = arena_alloc_data(cache->arena, file->size), *end = data + file->size - sizeof trailer;
    if (!trusted_file_read(file, data))
        return false;
    memcpy(&trailer, end, sizeof trailer);
    if (!XXH128_isEqual(trailer.checksum,
                        XXH3_128bits_withSeed(data, (size_t)(end - data), trailer.product_bytes)))
        return false;
    struct entry *entry = NEW(cache->arena, struct entry);
    *entry = (struct entry){.file = arena_text(cache->arena, file->path),
                            .product = {data, trailer.product_bytes}};
    for (const char *name = data + trailer.product_bytes; name < end;) {
        struct item item = {name + strlen(name) + 1, entry};
        map_put_name(cache->arena, &cache->known, name, arena_copy(cache->arena, &item, sizeof item));
        name = item.source + strlen(item.source) + 1;
    }
    return true;
}

// False if there is no such entry, or it will not do.
static bool open_entry(struct cache *cache, const char *name)
{
    if (cache->folder.descriptor < 0)
        return false;
    struct arena *while_open = child_arena(cache->arena);
    struct open_file file;
    const char *problem = trusted_file_open(while_open, &cache->folder, name, &file);
    if (!problem && file.status.kind != FILE_ABSENT && !read_entry(cache, &file))
        problem = "it is damaged";
    arena_free(while_open);
    if (problem)
        refuse(cache, name, problem);
    return !problem && file.status.kind != FILE_ABSENT;
}

static struct entry *find_entry(struct cache *cache, const char *name, const char *source)
{
    if (!map_get_name(&cache->known, name) && !open_entry(cache, name))
        return NULL;
    const struct item *item = map_get_name(&cache->known, name);
    if (item && strcmp(item->source, source) == 0)
        return item->entry;
    refuse(cache, name, "it holds other code");
    return NULL;
}

struct bytes cache_read(struct cache *cache, const char *name, const char *source)
{
    const struct entry *entry = find_entry(cache, name, source);
    return entry ? entry->product : (struct bytes){0};
}

void *cache_find(struct cache *cache, struct arena *keep, const char *name, const char *source)
{
    struct entry *entry = find_entry(cache, name, source);
    if (entry && !entry->library.handle && !entry->library.problem) {
        const char *folder = cache->folder.path;
        entry->library = shared_object_load(
            keep, cache->arena, entry->product, XXH3_64bits(entry->product.data, entry->product.size),
            folder ? arena_format(cache->arena, "%s/%s", folder, entry->file) : NULL);
        if (entry->library.problem)
            refuse(cache, entry->file, entry->library.problem);
    }
    return entry ? shared_object_symbol(entry->library.handle, name) : NULL;
}

// ---- Writing ----

// Returns NULL, or else why it failed.
static const char *write_entry(struct cache *cache, struct bytes product, const char *const *names,
                               const char *const *sources, int count)
{
    size_t size = product.size;
    for (int i = 0; i < count; i++)
        size += strlen(names[i]) + 1 + strlen(sources[i]) + 1;
    if (size > LIMIT_BYTES - sizeof(struct trailer))
        return strerror(EFBIG);
    char *data = arena_alloc_data(cache->arena, size), *end = mempcpy(data, product.data, product.size);
    for (int i = 0; i < count; i++) {
        end = stpcpy(end, names[i]) + 1;
        end = stpcpy(end, sources[i]) + 1;
    }
    struct trailer trailer = {product.size, XXH3_128bits_withSeed(data, size, product.size)};
    struct bytes pieces[] = {{data, size}, {&trailer, sizeof trailer}};
    return trusted_file_write(cache->arena, &cache->folder, names, count, pieces, COUNT_OF(pieces));
}

void cache_write(struct cache *cache, struct bytes product, const char *const *names,
                 const char *const *sources, int count)
{
    const char *problem =
        cache->folder.descriptor < 0 ? NULL : write_entry(cache, product, names, sources, count);
    if (problem)
        cache->problem =
            arena_format(cache->arena, "cannot write to the kernel cache '%s': %s", cache->path, problem);
}

const char *name_by_content(struct arena *arena, const char *prefix, const char *text, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(text, strlen(text), seed);
    return arena_format(arena, "%s_%016" PRIx64 "%016" PRIx64, prefix, (uint64_t)hash.high64,
                        (uint64_t)hash.low64);
}
