// A photo's file, read into memory. A failure is the caller's to report, since a job goes on past a bad
// photo.
#ifndef INGOT_CLI_FILES_PHOTO_FILE_H
#define INGOT_CLI_FILES_PHOTO_FILE_H

#include "support/checked.h"

// Both pointers are for free().
struct photo_file {
    char *data; // a NUL follows it; NULL on failure
    int64_t size;
    char *error; // without the path; NULL on success
};

// Only a regular file, so that a pipe among the photos cannot stall a job.
struct photo_file photo_file_read(const char *path);

// As an item of a list of images. It points into `file`.
ingot_tensor photo_file_tensor(const struct photo_file *file);

#endif
