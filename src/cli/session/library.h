// Compiled libraries on the command line.
#ifndef INGOT_CLI_SESSION_LIBRARY_H
#define INGOT_CLI_SESSION_LIBRARY_H

#include "arguments/arguments.h"

// Only the name decides, so that a file that is passed off as an ONNX model is never run.
bool names_a_library(const char *path);

// Loads a model, or opens it if it is a library.
ingot_model *open_model(const char *path, const ingot_options *options);

// Its name, release, instruction set and sizes, and its ports as ingot_inspect() gives them.
json_t *inspect_library(const struct arguments *arguments);

// The name and batch of the input that takes photos. Stops if there is none or it is not `wanted`, which may
// be NULL, or if flags try to change how they are prepared.
json_t *library_image_input(const struct arguments *arguments, const char *wanted);

#endif
