// Files: mapped for reading, and replaced whole.
#ifndef INGOT_BASE_FILE_H
#define INGOT_BASE_FILE_H

#include "base/arena.h"

struct bytes {
    const void *data;
    size_t size;
};

// Closes the descriptor when the arena is freed, and returns it. For -1 it does nothing, and leaves errno.
int file_own(struct arena *arena, int descriptor);

// A descriptor for reading, until the arena is freed. Abandons with a message that names the path.
int file_open(struct arena *arena, const char *path);

// Maps a regular file until the arena is freed. Abandons with a message that names the path.
struct bytes file_map(struct arena *arena, const char *path);
// The same, but a file of up to `most_read` bytes is copied. Touching a mapping ends the process if the file
// has shrunk or its disk has failed.
struct bytes file_read_or_map(struct arena *arena, const char *path, size_t most_read);

// The first `size` bytes of an open file, which is then no longer needed. `path` is for the message.
struct bytes file_map_open(struct arena *arena, int descriptor, size_t size, const char *path);

// Lets the system take back the pages of `part`, if it lies in a mapping of file_map(). They can still be
// read.
void file_release(struct bytes mapping, struct bytes part);

// For the library's own files. Writes the pieces to a new file beside `path`, with a name that ends in
// ".part", then renames it: a reader sees the old file or all the new. A link at `path` is itself replaced.
bool file_replace(const char *path, const struct bytes *pieces, int piece_count, struct error *error);

// For a file that the user names. The same, but it follows links, keeps the old file's mode and owner, and
// has the data on the disk before the rename. A pipe, a device or /dev/stdout is simply written to.
bool file_save(const char *path, const struct bytes *pieces, int piece_count, struct error *error);

#endif
