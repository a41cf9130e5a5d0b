// Keeps the cache within its limit.
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/types.h"
#include "codegen/cache.h"
#include "codegen/folders.h"

enum {
    // Counting an entry as a page at least also bounds their number, and so the time that a trim takes.
    LEAST_ENTRY_BYTES = 4096,
    // A temporary file or folder that has not changed for this long has outlived any tool's time limit.
    STALE_SECONDS = 2 * 3600
};

struct candidate {
    const char *file;
    int64_t bytes; // its share of its library
    struct timespec used;
};

typedef LIST(struct candidate) candidate_list;

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static void close_listing(void *listing)
{
    closedir(listing);
}

static DIR *open_listing(const struct cache *cache)
{
    int descriptor = cache->folder < 0 ? -1 : openat(cache->folder, ".", O_RDONLY | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (listing)
        arena_defer(cache->arena, close_listing, listing);
    else if (descriptor >= 0)
        close(descriptor);
    return listing;
}

// Removes the file if it is stale, and otherwise lists it if it may be evicted. What Ingot would not have
// named so is left alone, and so is a work folder in use.
static void consider(const struct cache *cache, const char *file, candidate_list *candidates)
{
    bool is_work = has_prefix(file, WORK_FOLDER_PREFIX);
    bool is_temporary = is_work || has_prefix(file, CACHED_PART "-");
    bool is_entry = has_prefix(file, CACHED_NEST "_") || has_prefix(file, CACHED_GPU_MODULE "_") ||
                    has_prefix(file, CACHED_RUNTIME "_");
    struct stat status;
    if (!(is_temporary || is_entry) || fstatat(cache->folder, file, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (is_temporary && status.st_mtime < time(NULL) - STALE_SECONDS) {
        remove_tree(cache->folder, file);
    } else if (!is_work) {
        int64_t share = status.st_size / max_int((int64_t)status.st_nlink, 1);
        LIST_PUSH(cache->arena, candidates,
                  {arena_text(cache->arena, file), max_int(share, LEAST_ENTRY_BYTES), status.st_mtim});
    }
}

static int compare_use(const void *left, const void *right)
{
    struct timespec a = ((const struct candidate *)left)->used, b = ((const struct candidate *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

void cache_trim(struct cache *cache)
{
    DIR *listing = open_listing(cache);
    candidate_list candidates = {0};
    for (struct dirent *found; listing && (found = readdir(listing));)
        consider(cache, found->d_name, &candidates);
    int64_t total = 0;
    for (int i = 0; i < candidates.count; i++)
        total += candidates.items[i].bytes;
    if (total <= cache->limit_bytes || !candidates.count)
        return;
    qsort(candidates.items, (size_t)candidates.count, sizeof *candidates.items, compare_use);
    for (int i = 0; i < candidates.count && total > cache->limit_bytes / 4 * 3; i++) {
        remove_tree(cache->folder, candidates.items[i].file);
        total -= candidates.items[i].bytes;
    }
}
