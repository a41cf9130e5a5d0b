// Keeps the cache within its limit.
#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "codegen/cache.h"
#include "os/clock.h"

enum {
    // Counting an entry as a page at least also bounds their number, and so the time that a trim takes.
    LEAST_ENTRY_BYTES = 4096,
    // A temporary file or folder that has not changed for this long has outlived any tool's time limit.
    STALE_SECONDS = 2 * 3600
};

struct candidate {
    const char *file;
    int64_t bytes; // its share of its library
    uint64_t used; // reading an entry counts as changing it
};

struct trim {
    const struct cache *cache;
    LIST(struct candidate) candidates;
    int64_t bytes;
};

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

// Removes the file if it is stale, and otherwise lists it if it may be evicted. What Ingot would not have
// named so is left alone, and so is a work folder in use.
static void consider(void *argument, const char *file, const struct file_status *status)
{
    struct trim *trim = argument;
    bool is_work = has_prefix(file, WORK_FOLDER_PREFIX);
    bool is_temporary = is_work || has_prefix(file, PARTIAL_FILE_PREFIX);
    bool is_entry = has_prefix(file, CACHED_NEST "_") || has_prefix(file, CACHED_GPU_MODULE "_") ||
                    has_prefix(file, CACHED_RUNTIME "_");
    int64_t age = (calendar_nanoseconds() / NANOSECONDS_PER_SECOND) -
                  (int64_t)(status->modified / NANOSECONDS_PER_SECOND);
    if (is_temporary && age > STALE_SECONDS) {
        remove_tree_in(trim->cache->folder.descriptor, file);
    } else if (is_entry || (is_temporary && !is_work)) {
        struct arena *arena = trim->cache->arena;
        int64_t share = max_int((int64_t)status->size / max_int(status->links, 1), LEAST_ENTRY_BYTES);
        LIST_PUSH(arena, &trim->candidates, {arena_text(arena, file), share, status->modified});
        trim->bytes += share;
    }
}

static int compare_use(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

void cache_trim(struct cache *cache)
{
    struct trim trim = {.cache = cache};
    visit_folder(cache->arena, cache->folder.descriptor, consider, &trim);
    struct candidate *candidates = trim.candidates.items;
    if (trim.bytes <= cache->limit_bytes || !candidates)
        return;
    qsort(candidates, (size_t)trim.candidates.count, sizeof *candidates, compare_use);
    for (int i = 0; i < trim.candidates.count && trim.bytes > cache->limit_bytes / 4 * 3; i++) {
        remove_tree_in(cache->folder.descriptor, candidates[i].file);
        trim.bytes -= candidates[i].bytes;
    }
}
