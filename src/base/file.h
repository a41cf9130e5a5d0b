// Files: read into memory, and replaced whole.
//
// Touching a mapping ends the process if its file has shrunk, so a file that anybody else may write is read.
// Each call that takes an arena or an open file throws with a message that names the path.
#ifndef INGOT_BASE_FILE_H
#define INGOT_BASE_FILE_H

#include <sys/stat.h>

#include "base/arena.h"

struct bytes {
    const void *data;
    size_t size;
};

// Closes the descriptor when the arena is freed, and returns it. For -1 it does nothing, and leaves errno.
int file_own(struct arena *arena, int descriptor);

struct open_file {
    const char *path; // for messages
    int descriptor;
    struct stat status; // as it was opened
    size_t size;
};

// A regular file, for reading, until the arena is freed. A pipe is refused, not waited for.
struct open_file file_open(struct arena *arena, const char *path);

// They throw if the file has been written to since it was opened, so what is read is all of one version.
void file_read_part(const struct open_file *file, size_t offset, size_t size, void *target);
struct bytes file_read_all(struct arena *arena, const struct open_file *file);

struct bytes file_read(struct arena *arena, const char *path);
// The same, but a pipe is waited for and read to its end.
struct bytes file_or_pipe_read(struct arena *arena, const char *path);

bool is_same_file(const struct stat *then, const struct stat *now);
bool is_unchanged_file(const struct stat *then, const struct stat *now);

// Zeros, which take no memory until they are written. They last until the arena is freed, as a mapping does.
// Unless they will stay `sparse`, more than the machine has is refused.
void *reserve_pages(struct arena *arena, size_t size, bool sparse);
// Frees the reserved pages that lie wholly in `part`. Touching them afterwards is a fault.
void free_pages(struct bytes part);

struct bytes file_map(struct arena *arena, const struct open_file *file);
// Lets the system take back the mapped pages of `part`. They can still be read.
void file_release(struct bytes part);

// For the library's own files. Writes the pieces to a new file beside `path`, with a name that ends in
// ".part", then renames it: a reader sees the old file or all the new. A link at `path` is itself replaced.
bool file_replace(const char *path, const struct bytes *pieces, int piece_count, struct error *error);

// For a file that the user names. The same, but it follows links, keeps the old file's mode and owner, and
// has the data on the disk before the rename. A pipe, a device or /dev/stdout is simply written to.
bool file_save(const char *path, const struct bytes *pieces, int piece_count, struct error *error);

#endif
