// The photos of a job, one at a time and always in the same order: files, folders and lists of files.
#ifndef INGOT_CLI_JOB_PHOTO_WALK_H
#define INGOT_CLI_JOB_PHOTO_WALK_H

#include "arguments/arguments.h"
#include "files/lines.h"

// Starts as {.arguments}, whose shard it takes.
struct photo_walk {
    const struct arguments *arguments;
    size_t found;       // photos of all shards
    size_t passed_over; // files in folders that are not named as images
    bool at_end;

    size_t next_operand;
    struct lines list;
    struct open_folder *folder; // the innermost
};

// A path for free(). NULL after the last, and then `at_end` is set; unless `wait`, also while a list's pipe
// is empty. A folder that cannot be read is given as if it were a photo, so that it gets its error.
char *photo_walk_next(struct photo_walk *walk, bool wait);
void photo_walk_close(struct photo_walk *walk);

#endif
