// What the operators that hold graphs share.
#ifndef INGOT_COMPILER_ONNX_NESTED_H
#define INGOT_COMPILER_ONNX_NESTED_H

#include "compiler/onnx/scope.h"

// Opens a scope for the graph: in line if `b` is the operator's own builder, and otherwise with captures.
struct scope *nested_open(struct lowering *op, const struct onnx_graph *graph, struct builder *b);

// Lowers the graph on these inputs, and returns its outputs: NULL where one is not wanted.
struct value **nested_lower(struct lowering *op, const struct onnx_graph *graph, struct builder *b,
                            struct value *const *inputs, const bool *wanted);

// ir_capture() for a tensor or a container. Items that a loop may pick among are boxed once, outside it.
struct value *capture_value(struct builder *outer, struct builder *inner, struct value *x, bool in_loop);

// Any tensor of one bool, as a scalar.
struct value *as_condition(struct builder *b, struct value *x);

#endif
