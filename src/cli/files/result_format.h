// The form of `ingot run`'s results that the name after -o asks for.
#ifndef INGOT_CLI_FILES_RESULT_FORMAT_H
#define INGOT_CLI_FILES_RESULT_FORMAT_H

#include <ingot/ingot.h>

enum result_format {
    RESULTS_UNNAMED, // there is no name, or it says nothing: a folder for one run, and JSON lines for a job
    RESULTS_JSON_LINES,
    RESULTS_CSV,
    RESULTS_JSON,
    RESULTS_NPY,
    RESULTS_NPZ,
    RESULTS_TABLE // for people; only printed
};

// `path` may be NULL. Stops for the name of a format that Ingot does not write.
enum result_format result_format_of(const char *path);

// ---- A .npy or a .npz ----

// These stop if the model has more than one output for a .npy, or the output is not a tensor.
void check_arrays_fit(const char *path, const ingot_model *model);
void check_is_array(const ingot_named_tensor *output);

void save_arrays(const char *path, const ingot_named_tensor *arrays, size_t count); // a .npy gets the first

#endif
