// A job's outputs in a folder: a file of arrays for each photo, and the job's lines beside them.
#ifndef INGOT_CLI_JOB_OUTPUT_FOLDER_H
#define INGOT_CLI_JOB_OUTPUT_FOLDER_H

#include "arguments/arguments.h"

bool names_a_folder(const char *path); // one that exists, or a name that ends in '/'; accepts NULL

// Makes the folder that -o names. Returns the path of the file for the lines, for free().
char *output_folder_open(const struct arguments *arguments);

// Writes a .npy, or a .npz of several, and never in another file's place. Returns its path, for free().
char *output_folder_save(const struct arguments *arguments, const char *photo,
                         const ingot_named_tensor *outputs, size_t count);

#endif
