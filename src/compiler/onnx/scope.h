// Scopes: the names of one graph or function body, and the lowering of its nodes.
//
// A control operator opens a scope for its graph, binds that graph's inputs, and asks for its outputs. A
// graph may be lowered more than once, each time in a new scope.
#ifndef INGOT_COMPILER_ONNX_SCOPE_H
#define INGOT_COMPILER_ONNX_SCOPE_H

#include "compiler/onnx/lower.h"
#include "compiler/onnx/lowering.h"

// Both count what there is once functions are expanded.
enum { MAX_SCOPE_DEPTH = 64, MAX_EXPANDED_NODES = 1 << 20 };

enum { REASON_BYTES = 1024 }; // a longer reason is cut short

// What the scopes of one model share.
struct translation {
    struct module *module;
    const struct onnx_model *model;
    struct arena *scope_arena; // for each scope's names and steps, which end with the lowering
    struct lowered result;
    struct map functions;  // see function.c
    struct map free_names; // of each nested graph
    struct map searched;   // graphs that were searched for unsupported nodes
    struct map listed;     // nodes in result.unsupported
    struct map asked;      // values and dims that must be static; see needs.c
    struct map fed_sizes;  // of the inputs' symbols
    LIST(struct question *) questions;
    LIST(struct expectation *) expectations; // see lengths.c
    LIST(struct graph *) graphs;             // of the IR, each after the one around it
    bool postponed; // the node that has just thrown stopped for a reason that is already listed
    int64_t lowered_count, lowered_limit; // see expansion.c
};

struct scope {
    struct translation *translation;
    const struct onnx_graph *graph;
    struct builder *builder;
    struct lowering *opener; // NULL for the model's graph
    struct scope *outer;     // where other names are found; NULL for the model's graph and a function's body
    const onnx_opsets *opsets;
    const char *prefix; // of its nodes' names
    int depth;

    // In a function's body and the graphs inside it: where attribute references lead.
    const struct lowering *call;
    const struct onnx_function *function;

    struct map names;
    struct step *steps; // one for each node
};

struct scope *scope_open_model(struct translation *translation, struct builder *builder);
// For a graph attribute of `op`: op->builder inlines it, and any other builder captures what it reads.
struct scope *scope_open(struct lowering *op, const struct onnx_graph *graph, struct builder *builder);
struct scope *scope_open_function(struct lowering *op, const struct onnx_function *function);

// Gives an input its value, in place of any initializer. NULL stands for an input that is left out.
void scope_bind(struct scope *scope, const char *name, struct value *value);
// Marks an input that can have no value, for a reason that is already listed.
void scope_block(struct scope *scope, const char *name);
bool scope_defines(const struct scope *scope, const char *name);

// Lowers the nodes that the names need, and returns their values; a name of "" gives NULL. Call it once a
// scope. If an unsupported node or a need is in the way, it stops the opener's lowering, or returns NULL for
// the model.
struct value **scope_lower(struct scope *scope, const char *const *names, int count);

// Stops the lowering of a node for a reason that is already listed.
_Noreturn void postpone(struct lowering *op);

// ---- nested.c ----

// Lowers the graph on these inputs, and returns its outputs: NULL where one is not wanted.
struct value **nested_lower(struct lowering *op, const struct onnx_graph *graph, struct builder *b,
                            struct value *const *inputs, const bool *wanted);
// ir_capture() for a tensor or a container. Items that a loop may pick among are boxed once, outside it.
struct value *capture_value(struct builder *outer, struct builder *inner, struct value *x, bool in_loop);
bool is_loop_body(const struct scope *scope); // of a loop that is not written out
// Any tensor of one bool, as a scalar.
struct value *as_condition(struct builder *b, struct value *x);

// ---- inspect.c ----

void list_unsupported(struct translation *translation, const struct onnx_node *node, const char *name,
                      int64_t opset, const char *reason);
const char *node_name(struct arena *arena, const char *prefix, const struct onnx_graph *graph, int index);
// For a node that cannot be lowered: lists the unknown operators in its graphs and in the function that it
// calls.
void list_unknown_inside(struct translation *translation, const struct onnx_node *node, const char *name,
                         const onnx_opsets *opsets, int depth);
// Its inputs, and the outer names that its graphs read.
onnx_names node_reads(struct translation *translation, const struct onnx_node *node);

// ---- signatures.c ----

void check_signature(const struct lowering *op); // of an operator's node, once its inputs are known

// ---- function.c ----

void index_functions(struct translation *translation);
const struct onnx_function *find_function(struct translation *translation, const struct onnx_node *node);
const onnx_opsets *function_opsets(const struct translation *translation,
                                   const struct onnx_function *function);
void lower_call(struct lowering *op, const struct onnx_function *function);

// ---- expansion.c ----

// Refuses a model whose functions expand too far, and sets the limits that follow from its size.
void limit_expansion(struct translation *translation);
// Counts one more lowering of a graph, and refuses one too many or too deep.
void count_lowering(struct translation *translation, const struct onnx_graph *graph, int depth);

// ---- lengths.c ----

// The size, if no length that expect_steps_between() was told of is cut short.
const struct dim *expected_size(struct lowering *op, const struct dim *size);

// ---- needs.c ----

void note_fed_size(struct translation *translation, const struct dim *dim, int64_t size); // of an input's dim
// Turns the questions that lowerings could not answer into needs, or else into unsupported nodes.
void trace_needs(struct translation *translation, const struct graph *graph);

#endif
