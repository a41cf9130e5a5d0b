// Making, trusting and removing the folders that generated code passes through.
#ifndef INGOT_CODEGEN_FOLDERS_H
#define INGOT_CODEGEN_FOLDERS_H

#include <sys/stat.h>

#include "base/arena.h"

#define WORK_FOLDER_PREFIX "ingot-"

// Makes the folder and those above it, for this user alone. Returns 0 if it is there, or else an errno value.
int make_folders(struct arena *arena, const char *path);

// Makes a private folder among the temporary files, or else in `spare`, which may be NULL. Its path is
// absolute. It is removed with its files when the arena is freed. Throws on failure.
const char *make_work_folder(struct arena *arena, const char *spare);

// Removes a file, or a folder with all that it holds, and follows no link. `folder` is a descriptor.
bool remove_tree(int folder, const char *name);

// NULL if none but this user and root can change the file or folder; otherwise why another can. Root is
// trusted so that a cache filled while an image is built can serve another user.
const char *why_untrusted(const struct stat *status);

// The folder's absolute path, or NULL if another user could make it lead elsewhere.
const char *trusted_path(struct arena *arena, const char *folder);

#endif
