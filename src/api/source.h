// Where a model came from, for the rare run that has to compile it again.
#ifndef INGOT_API_SOURCE_H
#define INGOT_API_SOURCE_H

#include <sys/stat.h>

#include "onnx/model.h"

// One of a path, bytes, and files in memory, whose bytes outlive the model.
struct model_source {
    const char *path;
    struct bytes bytes;
    const ingot_file *files;
    size_t file_count;
};

const struct onnx_model *read_source(struct arena *arena, struct model_source source,
                                     enum onnx_weights weights);

// A copy of the model, or else the way back to its files.
struct kept_source {
    const struct onnx_model *copy;
    const char *path;
    int file_count;
    struct stat *files;
};

// A model is copied if it is small, has no file, or is `certain` to be needed. Copying a large one would
// double its memory for a run that most users never make.
struct kept_source keep_source(struct arena *arena, struct model_source source, const struct onnx_model *onnx,
                               bool certain);

// Abandons if the files have changed.
const struct onnx_model *reread_source(struct arena *arena, const struct kept_source *kept);

#endif
