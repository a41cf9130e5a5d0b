// A model's outputs as one .npy or .npz file.
#ifndef INGOT_CLI_FILES_ARRAYS_FILE_H
#define INGOT_CLI_FILES_ARRAYS_FILE_H

#include "files/result_format.h"
#include "support/checked.h"

// Stops if a .npy is asked for, and the model has more than one output.
void check_arrays_fit(const char *path, const ingot_model *model);

// Stops for what is not a tensor.
void check_is_array(const char *name, const ingot_tensor *tensor);

void save_arrays(const char *path, const ingot_named_tensor *arrays, size_t count);

#endif
