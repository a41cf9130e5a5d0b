// Lowers an ONNX model onto the IR.
#ifndef INGOT_COMPILER_ONNX_LOWER_H
#define INGOT_COMPILER_ONNX_LOWER_H

#include "compiler/ir/graph.h"
#include "compiler/onnx/model.h"

struct lower_options {
    const ingot_dim_size *dims; // input dims to fix, by name
    size_t dim_count;
    const ingot_named_tensor *constants; // inputs to fix; their data lasts as long as the module
    size_t constant_count;
    const char *const *outputs; // tensors to compute, in place of the graph's outputs
    size_t output_count;

    // For specialising on first use.
    const ingot_named_tensor *shapes; // inputs whose rank and sizes are fixed to these; data is not read
                                      // (for a sequence or optional, only the rank of its items is)
    size_t shape_count;
    const char *const *fed_defaults; // initializers that are also inputs, and are to be inputs
    size_t fed_default_count;
    bool separate_dims; // input dims with one name get a symbol each
};

struct unsupported_node {
    const char *op, *domain, *node, *reason;
    int64_t opset;
};

// What a node must know of an input before it can be lowered, such as a list of axes.
struct lower_need {
    const char *input;
    bool contents; // otherwise its shape is enough
    const char *node, *reason;
};

// An output of a node that was lowered, in any graph or function.
struct lowered_tensor {
    const struct onnx_node *node;
    const char *name; // the very pointer that the node holds
    const struct value *value;
};

struct lowered {
    // NULL if there are unsupported nodes or needs. Its inputs are the model's, in order, less those that are
    // constants. Each of their dims is a constant or a symbol alone.
    struct graph *graph;
    LIST(struct unsupported_node) unsupported; // all of them
    LIST(struct lower_need) needs;
    LIST(struct lowered_tensor) tensors; // each after those that it is made from; also when there is no graph
};

// What the options call a symbolic dim of an input.
const char *input_dim_name(struct arena *arena, const struct onnx_port *port, int axis);

// Throws if the model is invalid or an option does not fit it, naming the node or the option.
struct lowered lower_model(struct module *module, const struct onnx_model *model,
                           const struct lower_options *options);

#endif
