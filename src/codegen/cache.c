// Finding, adding and evicting cached functions.
#include "codegen/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/types.h"
#include "codegen/library.h"

// Counting an entry as a page at least also bounds their number, and so the time that a trim takes.
enum { LIMIT_BYTES = 64 << 20, LEAST_ENTRY_BYTES = 4096 };

static char *folder_path(struct arena *arena)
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

void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
}

// Root is trusted so that a cache filled while an image is built can serve another user.
static bool has_trusted_owner(const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0;
}

struct cache cache_open(struct arena *arena)
{
    struct cache cache = {.arena = arena, .limit_bytes = LIMIT_BYTES};
    char *path = folder_path(arena);
    if (!path)
        return cache;
    if (access(path, F_OK) != 0)
        make_folders(path);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode) && has_trusted_owner(&status) &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        cache.folder = path;
    return cache;
}

static const char *entry_path(const struct cache *cache, const char *name)
{
    return arena_format(cache->arena, "%s/%s.so", cache->folder, name);
}

// Returns NULL unless it has exactly `size` bytes. There is room for a checksum after them.
static char *read_file(struct arena *arena, const char *path, size_t size)
{
    char *data = arena_alloc_data(arena, size + sizeof(XXH128_canonical_t));
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    ssize_t length = read(file, data, size + 1);
    close(file);
    return length == (ssize_t)size ? data : NULL;
}

static XXH128_canonical_t checksum(const char *data, size_t size)
{
    XXH128_canonical_t sum;
    XXH128_canonicalFromHash(&sum, XXH3_128bits(data, size));
    return sum;
}

// Returns the file, or NULL unless it ends with the checksum of the rest.
static const char *read_sound(struct arena *arena, const char *path, size_t size)
{
    const char *data =
        size > sizeof(XXH128_canonical_t) && size < LIMIT_BYTES ? read_file(arena, path, size) : NULL;
    if (!data)
        return NULL;
    XXH128_canonical_t sum = checksum(data, size - sizeof sum);
    if (memcmp(&sum, data + size - sizeof sum, sizeof sum) != 0)
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0); // the time of last use, for cache_trim()
    return data;
}

static bool is_trusted_file(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && has_trusted_owner(status);
}

nest_function *cache_find(struct cache *cache, struct arena *keep, const char *name)
{
    if (!cache->folder)
        return NULL;
    const char *path = entry_path(cache, name);
    struct stat status;
    if (!is_trusted_file(path, &status))
        return NULL;
    void **library = map_slot(cache->arena, &cache->libraries, &status.st_ino, sizeof status.st_ino);
    if (!*library && read_sound(cache->arena, path, (size_t)status.st_size))
        *library = library_open(keep, path);
    return library_function(*library, name);
}

// The library is written whole under a name of its own, and only then linked into place.
void cache_add(struct cache *cache, const char *library_path, const char *const *names, int count)
{
    struct stat status;
    if (!cache->folder || stat(library_path, &status) != 0)
        return;
    size_t size = (size_t)status.st_size;
    char *data = read_file(cache->arena, library_path, size);
    if (!data)
        return;
    XXH128_canonical_t sum = checksum(data, size);
    memcpy(data + size, &sum, sizeof sum);
    size += sizeof sum;

    const char **paths = NEW_ARRAY(cache->arena, const char *, count);
    for (int i = 0; i < count; i++)
        paths[i] = entry_path(cache, names[i]);
    char *partial = arena_format(cache->arena, "%s/part-XXXXXX", cache->folder);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return;
    bool written = write(file, data, size) == (ssize_t)size;
    written &= close(file) == 0;
    for (int i = 0; i < count && written; i++) {
        if (link(partial, paths[i]) != 0 && errno == EEXIST && unlink(paths[i]) == 0)
            written = link(partial, paths[i]) == 0 || errno == EEXIST;
    }
    unlink(partial);
}

struct bytes cache_read(struct cache *cache, const char *name)
{
    const char *path = cache->folder ? arena_format(cache->arena, "%s/%s.bin", cache->folder, name) : NULL;
    struct stat status;
    const char *data = path && is_trusted_file(path, &status)
                           ? read_sound(cache->arena, path, (size_t)status.st_size)
                           : NULL;
    return (struct bytes){data, data ? (size_t)status.st_size - sizeof(XXH128_canonical_t) : 0};
}

void cache_write(struct cache *cache, const char *name, struct bytes module)
{
    if (!cache->folder)
        return;
    XXH128_canonical_t sum = checksum(module.data, module.size);
    struct bytes pieces[] = {module, {&sum, sizeof sum}};
    struct error ignored = {0};
    file_replace(arena_format(cache->arena, "%s/%s.bin", cache->folder, name), pieces, COUNT_OF(pieces),
                 &ignored);
    error_clear(&ignored);
}

const char *name_by_content(struct arena *arena, const char *prefix, const char *text, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(text, strlen(text), seed);
    return arena_format(arena, "%s_%016" PRIx64 "%016" PRIx64, prefix, (uint64_t)hash.high64,
                        (uint64_t)hash.low64);
}

struct entry {
    const char *path;
    int64_t bytes; // its share of its library
    struct timespec used;
};

static int compare_use(const void *left, const void *right)
{
    struct timespec a = ((const struct entry *)left)->used, b = ((const struct entry *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

void cache_trim(struct cache *cache)
{
    DIR *folder = cache->folder ? opendir(cache->folder) : NULL;
    if (!folder)
        return;
    arena_defer(cache->arena, close_folder, folder);
    LIST(struct entry) entries = {0};
    int64_t total = 0;
    for (struct dirent *found; (found = readdir(folder));) {
        struct stat status;
        bool ours = !strncmp(found->d_name, "nest_", strlen("nest_")) ||
                    !strncmp(found->d_name, "gpu_", strlen("gpu_")) ||
                    !strncmp(found->d_name, "runtime_", strlen("runtime_")) ||
                    !strncmp(found->d_name, "part-", strlen("part-"));
        if (!ours || fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        int64_t bytes = max_int(status.st_size / max_int((int64_t)status.st_nlink, 1), LEAST_ENTRY_BYTES);
        const char *path = arena_format(cache->arena, "%s/%s", cache->folder, found->d_name);
        LIST_PUSH(cache->arena, &entries, (struct entry){path, bytes, status.st_mtim});
        total += bytes;
    }
    if (total <= cache->limit_bytes || !entries.count)
        return;
    qsort(entries.items, (size_t)entries.count, sizeof *entries.items, compare_use);
    for (int i = 0; i < entries.count && total > cache->limit_bytes / 4 * 3; i++) {
        unlink(entries.items[i].path);
        total -= entries.items[i].bytes;
    }
}
