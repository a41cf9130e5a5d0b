// The graph: typed values with symbolic shapes, and nodes in an order in which they can run.
//
// It lives in the module's arena. Nodes are made by the builder (compiler/ir/builder.h).
#ifndef INGOT_COMPILER_IR_GRAPH_H
#define INGOT_COMPILER_IR_GRAPH_H

#include "compiler/ir/budget.h"
#include "compiler/ir/dim.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/origin.h"
#include "compiler/ir/placement.h"
#include "compiler/ir/weight_table.h"
#include "compiler/ir/weights.h"
#include "kernels/builtin/builtin.h"
#include "kernels/tuned/heavy.h"
#include "runtime/source.h"

struct shape {
    int rank;
    const struct dim *dims[MAX_RANK];
};

struct value {
    int id;     // unique in the module
    int number; // see graph_number_values()
    ingot_type type;
    struct shape shape;
    const char *name;      // of the ONNX tensor that it equals, or NULL
    struct node *producer; // NULL for an input or a constant
    const void *data;      // of a constant, dense and row-major; a large one may lack it, so see value_data()
    struct weight *weight; // of a large constant
    bool foldable;         // it is a constant, or follows from constants
    bool is_quantized;     // it is dequantised, or a view of what is
    struct value *folded;  // the constant that it was found to be

    const struct container *container; // only while lowering; see compiler/onnx/container.h

    struct value *replacement; // set by a rewrite
    int use_count;             // by nodes and outputs; see graph_count_uses()

    // Set by the split and placement passes. A constant is wherever it is read.
    int placement;
    const struct batch_split *split; // NULL if each device has all of it

    // Set by the layout and fusion passes.
    const char *stored;     // why it is kept in memory; NULL if the kernels that read it compute it
    bool is_decoded;        // from narrow constants, by each GPU kernel that reads it
    bool has_order;         // otherwise it is row-major
    int8_t order[MAX_RANK]; // its axes from the outermost in memory to the innermost
    struct value *home;     // or NULL: a concat in whose memory it lies, from this channel on
    int64_t home_channel;
};

enum reduction { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MAX, REDUCE_MIN };

// Over the spatial axes of [batch, channels, spatial...]. The node's dims are the pads before, then after.
struct window_attributes {
    int64_t kernel[WINDOW_AXES], stride[WINDOW_AXES], dilation[WINDOW_AXES];
    int64_t groups;
    enum pooling_kind pooling;
    bool is_planar; // its result is channels-first; set by the layout pass
};

// Of a matmul. Unless `block` is 0, its inputs are those of enum blockwise_operand.
struct product_attributes {
    int64_t block;
    int64_t depth;       // the stored weights may be padded past it, and the input's size may be symbolic
    const float *levels; // or NULL: what each integer of 4 bits stands for
    int bits, per_byte;
    bool allows_bytes; // the file lets its input be quantised
};

// A loop's body gives the carried values, then the scanned ones, then perhaps whether to go on.
struct control_attributes {
    int graph_count, carried_count;
    struct graph *graphs[2]; // then and else, or the body
};

struct node {
    int id; // unique in the module, and kept until a pass replaces the node
    enum op op;
    int input_count, output_count, dim_count;
    struct value **inputs, **outputs;
    const struct dim **dims;
    union attributes {
        int axis;
        int8_t axes[MAX_RANK]; // of a permute, or a gather's `from`
        struct {
            enum reduction kind;
            unsigned axes; // a bit for each
        } reduce;
        struct window_attributes window;
        struct product_attributes product;
        struct control_attributes control;
        struct {
            const struct builtin_kernel *kernel;
            const void *parameters;
            size_t parameter_bytes;
        } builtin;
        bool need_not_round;      // of a cast to a half, that only gives an operator's result its type
        enum element_fault fault; // of a guard
        const char *message;      // of a check, with "{}" for each value
    } attributes;
    const struct origin *origin;

    int placement;         // where it runs; a transfer's is that of its result
    const char *why_float; // of a product that a lower precision has left as it was, or NULL
    const char *why_there; // NULL on the device that was asked for

    int position;          // in the graph; see graph_count_uses()
    struct kernel *kernel; // set by fusion; a view that several kernels read through has none
};

// Of an output that may take the memory of an input; see passes/in_place.c. Unless the axis is NONE, both
// their values have room along it, past their ports' shapes.
struct in_place {
    int input, axis;
    const struct dim *input_room, *spare; // symbols
};

// An input's shape is as declared. An output's value has its elements in order, but may have another shape.
struct graph_port {
    const char *name;
    struct shape shape;
    struct value *value;
    ingot_kind kind; // for all but a tensor, the value is a list of boxes (kernels/builtin/boxes.h)
    ingot_type item_type;
    int placement;
    const struct batch_split *split; // of `shape`
    const struct in_place *in_place; // or NULL
};

struct graph {
    struct module *module;
    struct map checked, bound; // the conditions that it checks, and the values that it binds
    bool learns;         // its checks run before all else, so that the equalities among them hold everywhere
    bool nested;         // in an if or a loop
    struct map captured; // an outer value's id -> what stands for it here
    LIST(struct value *) captures; // while it is built: the outer values that its last inputs stand for
    LIST(struct graph_port) inputs, outputs;
    LIST(struct node *) nodes;
    LIST(struct kernel *) kernels; // set by fusion, in the order in which they run
};

// What the graphs of one compilation share.
struct module {
    struct arena *arena;      // for what lasts until the compilation ends
    struct arena *pass_arena; // until the pass ends
    struct arena *scratch;    // until the work on one node or kernel ends; see module_clear_scratch()
    struct dim_pool dims;
    LIST(struct source) sources;   // the ONNX nodes
    LIST(struct kernel *) kernels; // of all the graphs, by id
    int graph_count, value_count, node_count, visits;
    struct target target;
    ingot_precision precision;
    struct placing placing;
    struct budget budget;
    struct map weights; // by digest
    struct weight_staging staging;
    struct weight_table *weight_table; // the program's, or NULL if it shares nothing with other programs
    struct pool *pool;                 // for reading weights, or NULL
};

struct module *module_create(struct arena *arena);
struct graph *graph_create(struct module *module); // only a module's first graph learns

// Frees the scratch, and with it all loop nests and all dims that hold a variable. Folding calls it, so none
// of those outlasts a call that adds a value to a graph. As it comes between nodes and kernels, it is also
// where a compilation that has been cancelled throws.
void module_clear_scratch(struct module *module);

static inline int node_graph_count(const struct node *node)
{
    return node->op == OP_IF || node->op == OP_LOOP ? node->attributes.control.graph_count : 0;
}

// The node's inputs that stand for those of one of its graphs.
static inline struct value **node_graph_operands(const struct node *node, int graph)
{
    return node->inputs + (node->op == OP_IF) +
           (graph ? node->attributes.control.graphs[0]->inputs.count : 0);
}

static inline const char *node_graph_name(const struct node *node, int graph)
{
    return node->op == OP_LOOP ? "body" : graph ? "else" : "then";
}

static inline bool node_is_blockwise(const struct node *node)
{
    return node->op == OP_MATMUL && node->attributes.product.block;
}

// Whether it is a heavy op on bytes, or on blockwise weights.
static inline bool node_is_integer(const struct node *node)
{
    return op_info(node->op)->class == CLASS_HEAVY &&
           (node->inputs[0]->type == INGOT_UINT8 || node_is_blockwise(node));
}

static inline bool node_is_planar(const struct node *node)
{
    return (node->op == OP_CONV || node->op == OP_POOL) && node->attributes.window.is_planar;
}

// Whether it is a heavy op on a GPU that computes each weight as it reads it.
static inline bool node_decodes_weights(const struct node *node)
{
    const struct value *weights = node->op == OP_MATMUL || node->op == OP_CONV ? node->inputs[1] : NULL;
    return weights && weights->is_decoded && weights->producer->op == OP_COPY && !weights->stored;
}

// Whether any of its own nodes runs on a GPU.
bool graph_uses_gpu(const struct graph *graph);

// Sets every use_count and position.
void graph_count_uses(struct graph *graph);

// Numbers the values that the graph makes or reads, from 0, for a pass's tables. Returns how many there are.
// Graphs share constants, so the numbers hold until another graph is numbered.
int graph_number_values(struct graph *graph);

// Applies what checks have taught about dims to the whole graph, and learns no more.
void graph_settle_dims(struct graph *graph);

// Throws with INGOT_INTERNAL if the graph is malformed. `after` names the step that made it.
void graph_verify(const struct graph *graph, const char *after);

void graph_print(struct text *text, const struct graph *graph);
void node_print_attributes(struct text *text, const struct node *node); // each after a space

// ---- Shapes ----

struct shape shape_of_sizes(struct module *module, int rank, const int64_t *sizes);
void shape_append(struct shape *shape, const struct dim *dim); // throws past MAX_RANK
void shape_resolve(struct shape *shape);                       // see dim_resolve()
bool shape_equal(const struct shape *a, const struct shape *b);
const struct dim *shape_count(struct module *module, const struct shape *shape);
int64_t shape_fixed_count(const struct shape *shape); // -1 if a dim is symbolic
const char *shape_text(struct module *module, const struct shape *shape);

// ---- Values ----

static inline bool value_is_constant(const struct value *value)
{
    return value->data || value->weight;
}

// Of a value whose shape is fixed.
static inline size_t value_bytes(const struct value *value)
{
    return (size_t)shape_fixed_count(&value->shape) * type_size(value->type);
}

// Its producer if that is an `op`, and otherwise NULL.
static inline struct node *value_made_by(const struct value *value, enum op op)
{
    return value->producer && value->producer->op == op ? value->producer : NULL;
}

// Its ONNX name, or else such as "%7", as in the text form.
const char *value_name(struct arena *arena, const struct value *value);

const struct dim *value_bytes_as_dim(struct module *module, const struct value *value);

// Whether it is a one-element constant, or a broadcast of one, that a double holds exactly.
bool value_as_number(const struct value *value, double *number);
bool value_is_number(const struct value *value, double wanted);

#endif
