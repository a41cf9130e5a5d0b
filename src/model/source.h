// Where a model came from, and what is kept of that for the rare run that has to compile it again.
#ifndef INGOT_MODEL_SOURCE_H
#define INGOT_MODEL_SOURCE_H

#include "compiler/onnx/model.h"

// One of a path, bytes, and files in memory, whose bytes outlive the model.
struct model_source {
    const char *path;
    struct bytes bytes;
    const ingot_file *files;
    size_t file_count;
};

struct kept_source {
    enum { KEPT_NOTHING, KEPT_IN_MEMORY, KEPT_ON_DISK, KEPT_AS_PATHS } how;
    int file_count;
    struct onnx_file *files;
    const char *why_not_copied; // if only the paths are kept
};

// A source during its load. It lives in the load's scratch arena, and the model's weights point into it.
struct opened_source {
    struct model_source given;
    struct arena *scratch;
    const struct onnx_model *onnx;
    struct kept_source kept; // so far
    struct private_copy *copying;
};

struct opened_source open_source(struct arena *scratch, struct model_source given);

// Comes before compile_graph(), which frees the weights as it goes. A small model is copied into memory, and
// a large one to a disk while it is compiled.
void prepare_to_keep(struct arena *arena, struct opened_source *source);

// If no disk would do, a large model is copied into memory only if that is `certain` to be needed, as when it
// could not be compiled yet. Otherwise that would double its memory for a run that most users never make.
struct kept_source keep_source(struct arena *arena, struct opened_source *source, bool certain);

// Throws if a file was written to since it was opened, as the files may then be part old and part new.
void check_source_unchanged(const struct opened_source *source);

// Throws if only the paths were kept, and the files have changed.
const struct onnx_model *reread_source(struct arena *arena, const struct kept_source *kept);

#endif
