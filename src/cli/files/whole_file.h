// A file read into memory. A failure is the caller's to report, since a job goes on past a bad photo.
#ifndef INGOT_CLI_FILES_WHOLE_FILE_H
#define INGOT_CLI_FILES_WHOLE_FILE_H

#include "support/checked.h"

enum { LARGEST_PHOTO = 1 << 30 }; // bytes

// Both pointers are for free().
struct whole_file {
    char *data; // a NUL follows it; NULL on failure
    int64_t size;
    char *error; // without the path; NULL on success
};

// Only a regular file, so that a pipe among the photos cannot stall a job.
struct whole_file whole_file_read(const char *path, int64_t most_bytes);

// As an item of a list of images. It points into `file`.
ingot_tensor whole_file_tensor(const struct whole_file *file);

// Of UTF-8's mark, if the text starts with it, and otherwise 0.
size_t byte_order_mark_length(const char *text);

#endif
