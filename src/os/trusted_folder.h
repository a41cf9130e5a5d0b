// A folder whose files none but this user and root can change, and which any number of processes may share.
// Root is trusted so that a folder filled while a container's image is built can serve another user.
//
// The folder and its files are checked and used through one descriptor each, so nothing can be swapped in
// between. Each call that returns text returns NULL on success, and otherwise the reason.
#ifndef INGOT_OS_TRUSTED_FOLDER_H
#define INGOT_OS_TRUSTED_FOLDER_H

#include "os/folder.h"

#define PARTIAL_FILE_PREFIX "part-" // of a file that is still being written

struct trusted_folder {
    int descriptor;   // -1 if it cannot be used
    const char *path; // for what cannot use the descriptor; NULL if another user could make it lead elsewhere
};

// Makes it if need be. It stays open until the arena is freed.
const char *trusted_folder_open(struct arena *arena, const char *path, struct trusted_folder *folder);

// Opens a regular file until the arena is freed. A missing one is no failure, and its kind is FILE_ABSENT.
const char *trusted_file_open(struct arena *arena, const struct trusted_folder *folder, const char *name,
                              struct open_file *file);

// Reads it whole, and sets the time of its last change to now.
bool trusted_file_read(const struct open_file *file, void *target);

// Writes one file whole, and only then gives it each of the names.
const char *trusted_file_write(struct arena *arena, const struct trusted_folder *folder,
                               const char *const *names, int name_count, const struct bytes *pieces,
                               int piece_count);

// A lock among the processes that ask for it, until the arena is freed. False only if another has it.
bool trusted_folder_try_lock(struct arena *arena, const struct trusted_folder *folder);

#endif
