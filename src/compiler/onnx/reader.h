// What the files of the reader share. Each read_ function takes the field that holds its message, and names
// its own fields by the numbers of onnx.proto.
#ifndef INGOT_COMPILER_ONNX_READER_H
#define INGOT_COMPILER_ONNX_READER_H

#include "base/map.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/wire.h"

struct reader {
    struct arena *arena;
    struct onnx_model *model;
    const char *path;          // NULL when reading from memory
    struct map external_files; // path -> struct onnx_file
    struct map given_files;    // path -> ingot_file; if there are any, no other file is opened
    int64_t tensor_bytes;      // see reader_count_tensor()
    int nesting;
    bool only_outline;

    // A model may have more files of external data than a process can open, so only the latest stays open.
    struct arena *while_open;
    struct open_file external;
    const struct onnx_file *latest;
};

// Where a tensor says that its data is.
struct external {
    const char *location, *offset, *length; // the last two are NULL when absent
};

// One of the files that were given.
struct bytes reader_given_file(struct reader *reader, const char *path);
// Lists a file in the model, with room for its bytes.
struct onnx_file reader_add_file(struct reader *reader, const char *path, const struct open_file *file);
// Reads a part of it into that room.
void reader_fetch(const struct open_file *file, struct bytes room, size_t offset, size_t size);
// Enters a graph or a type. The caller lowers `nesting` again on its way out.
void reader_descend(struct reader *reader);
// For a tensor that can be far larger than its share of the files: refuses it if such tensors take too much.
void reader_count_tensor(struct reader *reader, const struct onnx_tensor *tensor);

void read_graph(struct reader *reader, const struct field *field, struct onnx_graph *graph);
struct onnx_function read_function(struct reader *reader, const struct field *field);
void read_opset(struct reader *reader, const struct field *field, onnx_opsets *opsets); // adds to the list
struct onnx_attribute read_attribute(struct reader *reader, const struct field *field);
struct onnx_port read_port(struct reader *reader, const struct field *field);
struct onnx_type read_type(struct reader *reader, const struct field *field);
struct onnx_property read_property(struct reader *reader, const struct field *field);
struct onnx_tensor read_tensor(struct reader *reader, const struct field *field);
struct onnx_tensor read_sparse_tensor(struct reader *reader, const struct field *field);

void read_external_entry(struct reader *reader, const struct field *field, struct external *external);
// `usual_length` serves where the tensor gives none.
struct bytes read_external(struct reader *reader, const struct onnx_tensor *tensor,
                           const struct external *external, size_t usual_length);

// Sets *path if this entry of a node's metadata holds PyTorch's name scopes.
void read_module_path(struct arena *arena, const struct field *field, const char **path);

#endif
