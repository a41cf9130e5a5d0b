// What the files of the reader share.
#ifndef INGOT_ONNX_READER_H
#define INGOT_ONNX_READER_H

#include "base/map.h"
#include "onnx/model.h"
#include "onnx/wire.h"

struct reader {
    struct arena *arena;
    struct onnx_model *model;
    const char *path; // NULL when reading from memory
    enum onnx_weights weights;
    struct map external_files; // path -> struct bytes
    struct map given_files;    // path -> ingot_file; if there are any, no other file is opened
    size_t sparse_bytes;
    int nesting;
};

// Maps a file, and lists it in the model.
struct bytes reader_map(struct reader *reader, const char *path);

struct onnx_property read_property(struct reader *reader, const struct field *field);
struct onnx_tensor read_tensor(struct reader *reader, const struct field *field);
struct onnx_tensor read_sparse_tensor(struct reader *reader, const struct field *field);

// Sets *path if this entry of a node's metadata holds PyTorch's name scopes.
void read_module_path(struct arena *arena, const struct field *field, const char **path);

#endif
