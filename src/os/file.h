// Files: read into memory, and replaced whole.
//
// Touching a mapping ends the process if its file has shrunk, so a file that anybody else may write is read.
// Each call that takes an arena or an open file throws with a message that names the path.
#ifndef INGOT_OS_FILE_H
#define INGOT_OS_FILE_H

#include <stdint.h>

#include "os/pages.h"

struct file_status {
    enum { FILE_ABSENT, FILE_REGULAR, FILE_FOLDER, FILE_SPECIAL } kind;
    uint64_t device, inode;
    size_t size;
    uint64_t modified; // in nanoseconds since 1970
    int links;
};

struct file_status path_status(const char *path); // of what its links lead to
bool has_entry(const char *path);                 // in its folder, be it only a link that leads nowhere
bool is_same_file(const struct file_status *then, const struct file_status *now);
bool is_unchanged_file(const struct file_status *then, const struct file_status *now);

const char *real_path(struct arena *arena, const char *path);      // with no link in it; the file must exist
const char *find_real_path(struct arena *arena, const char *path); // the same, or NULL
const char *folder_of(struct arena *arena, const char *path);
const char *file_name_of(const char *path);

struct open_file {
    const char *path; // for messages
    int descriptor;
    struct file_status status; // as it was opened
    size_t size;
};

// A regular file, for reading, until the arena is freed. A pipe is refused, not waited for.
struct open_file file_open(struct arena *arena, const char *path);
struct file_status file_status_now(const struct open_file *file);

// They throw if the file has been written to since it was opened, so what is read is all of one version.
void file_read_part(const struct open_file *file, size_t offset, size_t size, void *target);
struct bytes file_read_all(struct arena *arena, const struct open_file *file);

struct bytes file_read(struct arena *arena, const char *path);
// The same, but a pipe is waited for and read to its end.
struct bytes file_or_pipe_read(struct arena *arena, const char *path);

struct bytes file_map(struct arena *arena, const struct open_file *file);

// For Ingot's own files. Writes the pieces to a new file beside `path`, with a name that ends in
// ".part", then renames it: a reader sees the old file or all the new. A link at `path` is itself replaced.
bool file_replace(const char *path, const struct bytes *pieces, int piece_count, struct error *error);

// For a file that the user names. The same, but it follows links, keeps the old file's mode and owner, and
// has the data on the disk before the rename. A pipe, a device or /dev/stdout is simply written to.
bool file_save(const char *path, const struct bytes *pieces, int piece_count, struct error *error);

// ---- For the rest of src/os ----

// Closes the descriptor when the arena is freed, and returns it. For -1 it does nothing, and leaves errno.
int file_own(struct arena *arena, int descriptor);

struct stat;
struct file_status file_status_from(const struct stat *status);

#endif
