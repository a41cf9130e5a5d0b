// Opens the cache, and finds and adds its entries.
#include "codegen/cache.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "os/environment.h"
#include "os/shared_object.h"

enum { LIMIT_BYTES = 64 << 20, CHECKSUM_BYTES = sizeof(XXH128_canonical_t) };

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

static void refuse(struct cache *cache, const struct open_file *entry, const char *problem)
{
    cache->problem = arena_format(cache->arena, "cannot use the kernel cache's entry '%s/%s': %s",
                                  cache->path, entry->path, problem);
}

// It stays open until `arena` is freed.
static bool open_entry(struct cache *cache, struct arena *arena, const char *file, struct open_file *entry)
{
    if (cache->folder.descriptor < 0)
        return false;
    const char *problem = trusted_file_open(arena, &cache->folder, file, entry);
    if (problem)
        refuse(cache, entry, problem);
    return !problem && entry->status.kind != FILE_ABSENT;
}

static XXH128_canonical_t checksum(struct bytes contents, uint64_t seed)
{
    XXH128_canonical_t sum;
    XXH128_canonicalFromHash(&sum, XXH3_128bits_withSeed(contents.data, contents.size, seed));
    return sum;
}

// What comes before the checksum. The size is 0 unless the two agree.
static struct bytes read_entry(struct cache *cache, struct arena *arena, const struct open_file *entry,
                               uint64_t seed)
{
    size_t size = entry->size;
    char *data = size > CHECKSUM_BYTES && size <= LIMIT_BYTES ? arena_alloc_data(arena, size) : NULL;
    if (data && trusted_file_read(entry, data)) {
        struct bytes contents = {data, size - CHECKSUM_BYTES};
        XXH128_canonical_t sum = checksum(contents, seed);
        if (memcmp(&sum, data + contents.size, CHECKSUM_BYTES) == 0)
            return contents;
    }
    refuse(cache, entry, "it is damaged");
    return (struct bytes){0};
}

static void *load_entry(struct cache *cache, struct arena *keep, struct arena *scratch,
                        const struct open_file *entry)
{
    struct bytes contents = read_entry(cache, scratch, entry, 0);
    if (!contents.size)
        return NULL;
    const char *path =
        cache->folder.path ? arena_format(scratch, "%s/%s", cache->folder.path, entry->path) : NULL;
    struct library library =
        library_load(keep, scratch, contents, XXH3_64bits(contents.data, contents.size), path);
    if (!library.handle)
        refuse(cache, entry, library.problem);
    return library.handle;
}

#define SOURCE_SYMBOL "%s_source"

void cache_print_source(struct text *text, const char *name, const char *source)
{
    text_add(text, "const char " SOURCE_SYMBOL "[] = \"", name);
    while (*source) {
        size_t plain = strcspn(source, "\n\"\\");
        text_append(text, source, plain);
        source += plain;
        if (*source)
            text_add(text, "\\%03o", *source++);
    }
    text_add(text, "\";\n");
}

// A library under another's name lacks the function, whose name is the key.
nest_function *cache_find(struct cache *cache, struct arena *keep, const char *name, const char *source)
{
    struct arena *scratch = child_arena(cache->arena);
    struct open_file entry;
    nest_function *function = NULL;
    if (open_entry(cache, scratch, arena_format(scratch, "%s.so", name), &entry)) {
        void **handle =
            map_slot(cache->arena, &cache->libraries, &entry.status.inode, sizeof entry.status.inode);
        if (!library_symbol(*handle, name))
            *handle = load_entry(cache, keep, scratch, &entry);
        const char *held = library_symbol(*handle, arena_format(scratch, SOURCE_SYMBOL, name));
        function = held && strcmp(held, source) == 0 ? (nest_function *)library_symbol(*handle, name) : NULL;
        if (*handle && !function)
            refuse(cache, &entry, "it holds other functions");
    }
    arena_free(scratch);
    return function;
}

// A product under another's name fails its checksum.
static uint64_t seed_of(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

struct bytes cache_read(struct cache *cache, const char *name, const char *source)
{
    struct arena *while_open = child_arena(cache->arena);
    struct open_file entry;
    struct bytes product = {0};
    if (open_entry(cache, while_open, arena_format(while_open, "%s.bin", name), &entry))
        product = read_entry(cache, cache->arena, &entry, seed_of(name));
    arena_free(while_open);
    size_t ending = strlen(source) + 2; // between two NULs, after the product
    const char *held = product.size > ending ? (const char *)product.data + product.size - ending : NULL;
    if (!held || held[0] || memcmp(held + 1, source, ending - 1) != 0)
        return (struct bytes){0};
    return (struct bytes){product.data, product.size - ending};
}

// ---- Writing ----

static void store(struct cache *cache, struct bytes contents, uint64_t seed, const char *const *files,
                  int count)
{
    if (cache->folder.descriptor < 0)
        return;
    XXH128_canonical_t sum = checksum(contents, seed);
    struct bytes pieces[] = {contents, {&sum, sizeof sum}};
    const char *problem =
        contents.size > LIMIT_BYTES - CHECKSUM_BYTES
            ? strerror(EFBIG)
            : trusted_file_write(cache->arena, &cache->folder, files, count, pieces, COUNT_OF(pieces));
    if (problem)
        cache->problem =
            arena_format(cache->arena, "cannot write to the kernel cache '%s': %s", cache->path, problem);
}

void cache_add(struct cache *cache, struct bytes library, const char *const *names, int count)
{
    const char **files = NEW_ARRAY(cache->arena, const char *, count);
    for (int i = 0; i < count; i++)
        files[i] = arena_format(cache->arena, "%s.so", names[i]);
    store(cache, library, 0, files, count);
}

void cache_write(struct cache *cache, const char *name, const char *source, struct bytes product)
{
    const char *file = arena_format(cache->arena, "%s.bin", name);
    struct text contents = {.arena = cache->arena};
    text_append(&contents, product.data, product.size);
    text_append(&contents, "", 1);
    text_append(&contents, source, strlen(source) + 1);
    store(cache, (struct bytes){contents.data, contents.length}, seed_of(name), &file, 1);
}

const char *name_by_content(struct arena *arena, const char *prefix, const char *text, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(text, strlen(text), seed);
    return arena_format(arena, "%s_%016" PRIx64 "%016" PRIx64, prefix, (uint64_t)hash.high64,
                        (uint64_t)hash.low64);
}
