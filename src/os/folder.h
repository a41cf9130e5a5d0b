// Making, listing and removing folders.
#ifndef INGOT_OS_FOLDER_H
#define INGOT_OS_FOLDER_H

#include "base/text.h"
#include "os/file.h"

#define WORK_FOLDER_PREFIX "ingot-"

// Makes the folder and those above it, for this user alone. Returns 0 if it is there, or else an errno value.
int make_folders(struct arena *arena, const char *path);

// Makes a private folder among the temporary files, or else in `spare`, which may be NULL. Its path is
// absolute. It is removed with its files when the arena is freed. Throws on failure.
const char *make_work_folder(struct arena *arena, const char *spare);

// They remove a file, or a folder with all that it holds, and follow no link. `folder` is a descriptor.
bool remove_tree(const char *path);
bool remove_tree_in(int folder, const char *name);

// Calls visit() for each thing in the folder, which it may remove. A link's status is its own.
void visit_folder(struct arena *arena, int folder,
                  void (*visit)(void *visitor, const char *name, const struct file_status *status),
                  void *visitor);

// Adds the paths of all that is in and below the folder, but for folders, in no order. It enters no hidden
// folder and no link. Throws if it cannot read one.
void list_files(struct words *paths, const char *folder);

#endif
