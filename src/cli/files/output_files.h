// Files in a folder that the user names, under names that the user does not choose.
#ifndef INGOT_CLI_FILES_OUTPUT_FILES_H
#define INGOT_CLI_FILES_OUTPUT_FILES_H

#include "support/json.h"

// Creates the folder and its parents, as `mkdir -p` does.
void make_folder(const char *path);

// Removes a link, a pipe or a device at the path, which would lead a write out of the folder, and says so.
void remove_link_or_device(const char *path);

// The name as a file's, for free(): with no '/', and with no '.' or '-' at its start. It may be cut short.
char *safe_stem(const char *name);

// An array with a file name for each of the model's outputs. None has a '/' or starts with '.' or '-', and no
// two are equal in any case.
json_t *output_file_names(const ingot_model *model);

#endif
