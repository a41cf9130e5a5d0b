// Lowers an ONNX model onto the IR.
#ifndef INGOT_COMPILER_ONNX_LOWER_H
#define INGOT_COMPILER_ONNX_LOWER_H

#include "compiler/ir/graph.h"
#include "compiler/onnx/model.h"

struct lower_options {
    const ingot_dim_size *dims; // input dims to fix, by name
    size_t dim_count;
    bool ignore_unknown_dims;
    const ingot_named_tensor *constants; // inputs to fix; their data lasts as long as the module
    size_t constant_count;
    const char *const *outputs; // tensors to compute, in place of the graph's outputs
    size_t output_count;

    // For specialising on first use. A feed fixes its input's rank, overrides its default, and has sizes by
    // which a lowering may decide; see `struct guard`. Its data is not read.
    const ingot_named_tensor *feeds;
    size_t feed_count;
    // For each feed, the axes whose sizes are fixed to its own; NULL for all. If any are, the rank of a
    // sequence's or an optional's feed stands for that of its items.
    const unsigned *fixed_axes;
    bool separate_dims; // input dims with one name get a symbol each
};

struct unsupported_node {
    const char *op, *domain, *node, *reason;
    int64_t opset;
};

// What a node must know of an input before it can be lowered, such as a list of axes.
struct lower_need {
    const char *input;
    bool contents; // otherwise its rank is enough, with the sizes along these axes
    unsigned axes;
    const char *node, *reason;
};

// The graph holds only where an expression in the inputs' sizes has the value that it had for the feeds.
struct guard {
    const struct dim *dim;
    int64_t value;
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
    LIST(struct guard) guards;
    bool dims_differ;                    // the feeds give dims of one name different sizes
    bool assumes;                        // a check stands where feeds would give a guard
    LIST(struct lowered_tensor) tensors; // each after those that it is made from; also when there is no graph
};

// What the options call a symbolic dim of an input.
const char *input_dim_name(struct arena *arena, const struct onnx_port *port, int axis);

// Throws if the model is invalid or an option does not fit it, naming the node or the option.
struct lowered lower_model(struct module *module, const struct onnx_model *model,
                           const struct lower_options *options);

// The names of the inputs that are initializers too.
struct map inputs_with_defaults(struct arena *arena, const struct onnx_graph *graph);

#endif
