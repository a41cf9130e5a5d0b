// The steps of file_save(), for files that must all be written before any is replaced.
#ifndef INGOT_OS_FILE_WRITING_H
#define INGOT_OS_FILE_WRITING_H

#include <limits.h>

#include "os/file.h"

// Starts as {0}.
struct staged_file {
    const char *path;
    char target[PATH_MAX];  // where its links lead
    char partial[PATH_MAX]; // "" while the new file has no name, so that a kill leaves nothing behind
    int descriptor;
    bool is_open;
};

// Throws unless a regular file could be saved there.
void check_writable(struct arena *arena, const char *path);

// Writes the new file, and leaves the old one as it is. A pipe or a device is written to at once. `path` is
// not copied. Whatever comes of it, call file_discard() in the end.
bool file_stage(struct staged_file *file, const char *path, const struct bytes *pieces, int piece_count,
                struct error *error);
bool file_commit(struct staged_file *file, struct error *error);
void file_discard(void *staged_file); // harmless after a commit; fits arena_defer()

// Sets errno on failure. Past the limit on a file's size that is EFBIG, and no signal is raised.
bool file_write_all(int descriptor, const struct bytes *pieces, int piece_count);

#endif
