// An ONNX file as a tree of protobuf fields, which can be edited and written back with correct lengths.
#ifndef INGOT_TESTS_FUZZ_MESSAGE_TREE_H
#define INGOT_TESTS_FUZZ_MESSAGE_TREE_H

#include "compiler/onnx/wire.h"

// What a field means, as far as that decides how to change it. The messages come first.
enum meaning {
    MODEL,
    GRAPH,
    FUNCTION,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE_TENSOR,
    PORT,
    TYPE,
    TENSOR_TYPE,
    HOLDER_TYPE,
    SHAPE,
    DIM,
    OPSET,
    PROPERTY,
    LAST_MESSAGE = PROPERTY,
    TENSOR_NAME,
    OPERATOR_NAME,
    ATTRIBUTE_NAME,
    ELEMENT_TYPE,
    OPSET_VERSION,
    INTEGER,
    RAW_DATA,
    OTHER
};

// The field numbers of onnx.proto that edits name.
enum { MODEL_GRAPH = 7 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2 };
enum { TENSOR_DIMS = 1, TENSOR_ELEMENT = 2, TENSOR_OWN_NAME = 8, TENSOR_RAW = 9 };
enum { PORT_NAME = 1, DIM_SIZE = 1, DIM_NAME = 2 };

// One field. Packed integers are a branch each.
struct branch {
    uint32_t number;
    enum wire_type type;
    enum meaning meaning;
    uint64_t value;     // of a number
    struct bytes bytes; // of what is neither a number nor a message
    struct branch *parent, *first, *next;
};

typedef LIST(struct branch *) branch_list;

// Throws if the bytes are malformed. The tree points into them.
struct branch *tree_read(struct arena *arena, struct bytes model);
struct bytes tree_write(struct arena *arena, const struct branch *message);

// All that is under `root`, in the file's order.
branch_list tree_list(struct arena *arena, const struct branch *root);
struct branch *tree_child(const struct branch *parent, uint32_t number); // the first, or NULL

// Gives `parent` a copy of the branch and all under it, after `previous`, or first if that is NULL.
struct branch *tree_insert(struct arena *arena, struct branch *parent, struct branch *previous,
                           const struct branch *branch);
void tree_remove(struct branch *branch);

#endif
