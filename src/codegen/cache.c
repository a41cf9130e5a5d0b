// Opens the cache, and finds and adds its entries.
#include "codegen/cache.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file_writing.h"
#include "codegen/folders.h"
#include "codegen/shared_object.h"

enum { LIMIT_BYTES = 64 << 20, CHECKSUM_BYTES = sizeof(XXH128_canonical_t) };

// ---- The folder ----

static const char *folder_path(struct arena *arena)
{
    const char *own = secure_getenv("INGOT_CACHE_DIR");
    const char *caches = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (own && *own)
        return arena_format(arena, "%s/kernels", own);
    if (caches && *caches == '/')
        return arena_format(arena, "%s/ingot/kernels", caches);
    return home && *home ? arena_format(arena, "%s/.cache/ingot/kernels", home) : NULL;
}

// Opens a file or folder that no other user can change. Returns NULL, or else why it will not do.
static const char *open_trusted(struct arena *arena, int folder, const char *name, int *descriptor,
                                struct stat *status)
{
    *descriptor = file_own(arena, openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (*descriptor < 0 || fstat(*descriptor, status) != 0)
        return errno == ELOOP ? "it is a symbolic link" : strerror(errno);
    return why_untrusted(status);
}

static const char *open_folder(struct cache *cache)
{
    int unmade = access(cache->path, F_OK) == 0 ? 0 : make_folders(cache->arena, cache->path);
    if (unmade)
        return strerror(unmade);
    int folder;
    struct stat status = {0};
    const char *problem = open_trusted(cache->arena, AT_FDCWD, cache->path, &folder, &status);
    if (problem || !S_ISDIR(status.st_mode))
        return problem ?: "it is not a folder";
    cache->folder = folder;
    cache->trusted_path = trusted_path(cache->arena, cache->path);
    return NULL;
}

struct cache cache_open(struct arena *arena)
{
    struct cache cache = {
        .arena = arena, .folder = -1, .path = folder_path(arena), .limit_bytes = LIMIT_BYTES};
    const char *problem = cache.path ? open_folder(&cache) : NULL;
    if (!cache.path)
        cache.problem = "there is no kernel cache: none of INGOT_CACHE_DIR, XDG_CACHE_HOME and HOME is set";
    else if (problem)
        cache.problem = arena_format(arena, "cannot use the kernel cache '%s': %s", cache.path, problem);
    return cache;
}

// ---- Reading ----

struct entry {
    const char *file; // its name in the folder
    int descriptor;
    struct stat status;
};

static bool refuse(struct cache *cache, const struct entry *entry, const char *problem)
{
    cache->problem = arena_format(cache->arena, "cannot use the kernel cache's entry '%s/%s': %s",
                                  cache->path, entry->file, problem);
    return false;
}

// It stays open until `arena` is freed.
static bool open_entry(struct cache *cache, struct arena *arena, struct entry *entry)
{
    if (cache->folder < 0)
        return false;
    const char *problem = open_trusted(arena, cache->folder, entry->file, &entry->descriptor, &entry->status);
    if (entry->descriptor < 0 && errno == ENOENT)
        return false;
    if (problem || !S_ISREG(entry->status.st_mode))
        return refuse(cache, entry, problem ?: "it is not a regular file");
    return true;
}

static XXH128_canonical_t checksum(struct bytes contents, uint64_t seed)
{
    XXH128_canonical_t sum;
    XXH128_canonicalFromHash(&sum, XXH3_128bits_withSeed(contents.data, contents.size, seed));
    return sum;
}

// What comes before the checksum. The size is 0 unless the two agree.
static struct bytes read_entry(struct cache *cache, struct arena *arena, const struct entry *entry,
                               uint64_t seed)
{
    size_t size = (size_t)entry->status.st_size;
    char *data = size > CHECKSUM_BYTES && size <= LIMIT_BYTES ? arena_alloc_data(arena, size) : NULL;
    if (data && TEMP_FAILURE_RETRY(read(entry->descriptor, data, size)) == (ssize_t)size) {
        struct bytes contents = {data, size - CHECKSUM_BYTES};
        XXH128_canonical_t sum = checksum(contents, seed);
        if (memcmp(&sum, data + contents.size, CHECKSUM_BYTES) == 0) {
            futimens(entry->descriptor, NULL); // the time of last use, for cache_trim()
            return contents;
        }
    }
    refuse(cache, entry, "it is damaged");
    return (struct bytes){0};
}

static void *load_entry(struct cache *cache, struct arena *keep, struct arena *scratch,
                        const struct entry *entry)
{
    struct bytes contents = read_entry(cache, scratch, entry, 0);
    if (!contents.size)
        return NULL;
    const char *path =
        cache->trusted_path ? arena_format(scratch, "%s/%s", cache->trusted_path, entry->file) : NULL;
    struct library library = library_load(keep, scratch, contents, path);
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
    struct entry entry = {.file = arena_format(cache->arena, "%s.so", name)};
    nest_function *function = NULL;
    if (open_entry(cache, scratch, &entry)) {
        void **handle = map_slot(cache->arena, &cache->libraries, &entry.status.st_ino, sizeof(ino_t));
        if (!library_function(*handle, name))
            *handle = load_entry(cache, keep, scratch, &entry);
        const char *held = *handle ? dlsym(*handle, arena_format(scratch, SOURCE_SYMBOL, name)) : NULL;
        function = held && strcmp(held, source) == 0 ? library_function(*handle, name) : NULL;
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
    struct entry entry = {.file = arena_format(cache->arena, "%s.bin", name)};
    struct bytes product = {0};
    if (open_entry(cache, while_open, &entry))
        product = read_entry(cache, cache->arena, &entry, seed_of(name));
    arena_free(while_open);
    size_t ending = strlen(source) + 2; // between two NULs, after the product
    const char *held = product.size > ending ? (const char *)product.data + product.size - ending : NULL;
    if (!held || held[0] || memcmp(held + 1, source, ending - 1) != 0)
        return (struct bytes){0};
    return (struct bytes){product.data, product.size - ending};
}

// ---- Writing ----

// Processes in different containers may have one id, so the name is random.
static const char *part_name(struct arena *arena)
{
    uint64_t number = (uint64_t)getpid();
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    return arena_format(arena, CACHED_PART "-%016" PRIx64, number);
}

// These three return false, with errno set, on failure.
static bool write_part(int folder, const char *part, struct bytes contents, uint64_t seed)
{
    XXH128_canonical_t sum = checksum(contents, seed);
    struct bytes pieces[] = {contents, {&sum, sizeof sum}};
    int file = openat(folder, part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = file_write_all(file, pieces, COUNT_OF(pieces));
    return close(file) == 0 && written;
}

static bool move_into_place(int folder, const char *part, const char *file)
{
    return renameat(folder, part, folder, file) == 0 ||
           (errno == EISDIR && remove_tree(folder, file) && renameat(folder, part, folder, file) == 0);
}

static bool link_into_place(int folder, const char *part, const char *spare, const char *file)
{
    return linkat(folder, part, folder, spare, 0) == 0 && move_into_place(folder, spare, file);
}

// The file is written whole under a name of its own, and only then takes the entries' names.
static void store(struct cache *cache, struct bytes contents, uint64_t seed, const char *const *files,
                  int count)
{
    int folder = cache->folder;
    if (folder < 0)
        return;
    const char *part = part_name(cache->arena), *spare = arena_format(cache->arena, "%s-link", part);
    errno = EFBIG;
    bool stored = contents.size <= LIMIT_BYTES - CHECKSUM_BYTES && write_part(folder, part, contents, seed);
    for (int i = 1; i < count && stored; i++)
        stored = link_into_place(folder, part, spare, files[i]);
    if (stored && move_into_place(folder, part, files[0]))
        return;
    int problem = errno;
    unlinkat(folder, part, 0);
    unlinkat(folder, spare, 0);
    cache->problem = arena_format(cache->arena, "cannot write to the kernel cache '%s': %s", cache->path,
                                  strerror(problem));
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
