// What the files of the reader share. Each read_ function takes the field that holds its message, and names
// its own fields by the numbers of onnx.proto.
#ifndef INGOT_COMPILER_ONNX_READER_H
#define INGOT_COMPILER_ONNX_READER_H

#include "base/map.h"
#include "compiler/onnx/stored.h"
#include "compiler/onnx/wire.h"

struct reader {
    struct arena *arena;
    struct onnx_model *model;   // NULL for a tensor alone
    const char *path;           // NULL when reading from memory
    const char *data_folder;    // NULL for that of the path
    const ingot_dim_size *dims; // of the options, for those that go by a denotation
    size_t dim_count;
    struct map replacements, replaced; // the caller's tensors for initializers, by name; those that were met
    struct file_part whole;            // the model's own file
    struct map external_files;         // path -> struct file_part
    struct map given_files;            // path -> ingot_file; if there are any, no other file is opened
    int64_t tensor_bytes;              // see reader_count_tensor()
    int nesting;
};

// Where a tensor says that its data is.
struct external {
    const char *location, *offset, *length; // the last two are NULL when absent
};

// These two return all of a file, and count it in the model. The first is for one that was given.
struct file_part reader_given_file(struct reader *reader, const char *path);
struct file_part reader_add_file(struct reader *reader, const char *path, const struct open_file *file);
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
struct onnx_tensor read_initializer(struct reader *reader, const struct field *field);
struct onnx_tensor read_sparse_tensor(struct reader *reader, const struct field *field);

void read_external_entry(struct reader *reader, const struct field *field, struct external *external);
// `usual_length` serves where the tensor gives none.
struct file_part find_external(struct reader *reader, const struct onnx_tensor *tensor,
                               const struct external *external, size_t usual_length);

// Sets *path if this entry of a node's metadata holds PyTorch's name scopes.
void read_module_path(struct arena *arena, const struct field *field, const char **path);

#endif
