// An ONNX model as its file describes it, and the reader that makes one.
//
// Everything lives in the arena. Strings are never NULL, and an absent one is "". The domain "ai.onnx" reads
// as "". The readers throw with a message that names the file, what was expected and what came.
#ifndef INGOT_COMPILER_ONNX_MODEL_H
#define INGOT_COMPILER_ONNX_MODEL_H

#include "base/types.h"
#include "os/pinned_file.h"

// Graphs inside graphs, and types inside types.
enum { ONNX_MAX_NESTING = 32 };

// Lists that are searched from the start for every node: attributes and opsets.
enum { ONNX_MAX_SEARCHED = 256 };

typedef LIST(const char *) onnx_names;

// Dense and row-major, whatever form the file had.
struct onnx_tensor {
    const char *name;
    ingot_type type;
    int rank;
    const int64_t *shape;
    int64_t count;
    // An element narrower than a byte has a byte to itself, a bool is 0 or 1, and a string is a
    // `const char *`. NULL if Ingot does not know the type, or if the elements are still in their file.
    const void *data;
    struct stored_tensor *stored; // in that last case; see compiler/onnx/stored.h
};

struct onnx_dim {
    int64_t size;     // -1 unless it is fixed
    const char *name; // "" unless it is symbolic and named
};

enum onnx_type_kind {
    ONNX_UNTYPED,
    ONNX_TENSOR,
    ONNX_SEQUENCE,
    ONNX_OPTIONAL,
    ONNX_MAP,
    ONNX_SPARSE,
    ONNX_OPAQUE
};

struct onnx_type {
    enum onnx_type_kind kind;
    ingot_type element; // of a tensor, or a map's keys; any number that the file holds
    bool has_shape;     // otherwise not even the rank is declared
    LIST(struct onnx_dim) dims;
    const struct onnx_type *inner; // what a sequence, an optional or a map holds; NULL for the other kinds
};

struct onnx_port {
    const char *name;
    struct onnx_type type;
};

// A sparse tensor reads as a tensor.
enum attribute_kind {
    ATTRIBUTE_NONE,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_INT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_TYPE
};

// A single value is a list of one. Only the list of its kind is used.
struct onnx_attribute {
    const char *name;
    const char *reference; // in a function, the name of the caller's attribute that it stands for
    enum attribute_kind kind;
    bool is_list;
    union {
        LIST(float) floats;
        LIST(int64_t) ints;
        onnx_names strings;
        LIST(struct onnx_tensor) tensors;
        LIST(const struct onnx_graph *) graphs;
        LIST(struct onnx_type) types;
    };
};

struct onnx_node {
    const char *name, *op, *domain, *overload;
    const char *module_path;    // from PyTorch's metadata, such as "/layer1/0/", or NULL
    onnx_names inputs, outputs; // "" stands for one that is left out
    LIST(struct onnx_attribute) attributes;
    const struct image_preparation *preparation; // never from a file; see compiler/onnx/preprocess.h
};

struct onnx_graph {
    const char *name;
    const char *doc; // NULL when absent
    LIST(struct onnx_node) nodes;
    LIST(struct onnx_tensor) initializers;
    LIST(struct onnx_port) inputs, outputs;
};

struct onnx_opset {
    const char *domain;
    int64_t version;
};
typedef LIST(struct onnx_opset) onnx_opsets;

struct onnx_function {
    const char *name, *domain, *overload;
    struct onnx_graph body; // its inputs and outputs are untyped
    LIST(struct onnx_attribute) defaults;
    onnx_opsets opsets;
};

struct onnx_property {
    const char *key, *value;
};

struct onnx_model {
    int64_t ir_version, model_version;
    const char *producer_name, *producer_version, *domain, *doc;
    onnx_opsets opsets;
    struct onnx_graph graph;
    LIST(struct onnx_function) functions;
    LIST(struct onnx_property) metadata;
    LIST(const struct pinned_file *) files; // on a disk: the model's own, then its external data
    int64_t file_bytes;                     // of the model and its external data, on a disk or not
    LIST(struct stored_tensor *) stored;
    size_t stored_bytes;
};

// One of a path, bytes, and files in memory: the model's own, then its external data as if all were on a
// disk.
struct onnx_source {
    const char *path;
    struct bytes bytes;
    const ingot_file *files;
    size_t file_count;
    const ingot_options *options; // for `initializers` and `data_folder`, which outlive the model; or NULL
};

// It reads no large tensor, so the caller's bytes must last until those have been read. External data must be
// named inside the model's folder, and its links must lead there or under the folder of the model's real
// path.
const struct onnx_model *onnx_read(struct arena *arena, struct onnx_source source);

// A TensorProto alone, as in a .pb file. Its type is known, and its data may point into `data`.
struct onnx_tensor onnx_read_tensor(struct arena *arena, const void *data, size_t size);

// Its `data`, or else a copy of its elements in the arena.
const void *onnx_tensor_data(struct arena *arena, const struct onnx_tensor *tensor);

int64_t onnx_opset_version(const onnx_opsets *opsets, const char *domain); // 0 if it is not imported
const struct onnx_attribute *onnx_find_attribute(const struct onnx_node *node, const char *name); // or NULL

#endif
