// A copy of a model's files that nobody else can change, and that takes disk space in place of memory.
#ifndef INGOT_API_PRIVATE_COPY_H
#define INGOT_API_PRIVATE_COPY_H

#include <sys/stat.h>

#include "base/file.h"

// A file that a model was read from.
struct original {
    const char *path;
    struct stat status; // as it was then
    struct bytes bytes; // its mapping during the load, and from then on its copy, if it has one
};

bool is_same_file(const struct stat *then, const struct stat *now);
bool is_unchanged_file(const struct stat *then, const struct stat *now);

// Starts to copy, on a thread of its own. Freeing the arena stops that, so the mappings must be older in it.
struct private_copy *private_copy_begin(struct arena *arena, struct original *files, int count);

// Waits for it, and points each file's bytes into a mapping of the copy that lasts as long as `arena`.
// Returns NULL, or else why there is no copy.
const char *private_copy_end(struct private_copy *copy, struct arena *arena);

#endif
