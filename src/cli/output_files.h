// Where -o puts each output.
#ifndef INGOT_CLI_OUTPUT_FILES_H
#define INGOT_CLI_OUTPUT_FILES_H

#include "terminal.h"

// Creates the folder and its parents, as `mkdir -p` does.
void make_folder(const char *path);

// An array with a file name for each of the model's outputs. No two are equal, and none has a '/'.
json_t *output_file_names(const ingot_model *model);

#endif
