// A file that can still be read once it has been deleted, moved or replaced, and that takes no descriptor.
//
// A mapping keeps it in being. Only system calls read that, since they fail where a touch would end the
// process.
#ifndef INGOT_OS_PINNED_FILE_H
#define INGOT_OS_PINNED_FILE_H

#include "os/file.h"

struct pinned_file {
    const char *path;
    struct file_status status; // as it was opened
    struct bytes mapping;      // never to be touched
};

// Until the arena is freed.
struct pinned_file *pin_file(struct arena *arena, const char *path, const struct open_file *file);

// As far as its path, size and time show.
bool pinned_file_was_written(const struct pinned_file *file);

// A descriptor, which makes reading faster, or -1 if the path no longer leads to the file.
int pinned_file_open(const struct pinned_file *file);
void pinned_file_close(int descriptor);

// Copies a part of the mapping. Returns 0, or an error number, which is ENODATA if the file has shrunk. Any
// thread may call it.
int pinned_file_read(const struct pinned_file *file, int descriptor, struct bytes part, void *target);

#endif
