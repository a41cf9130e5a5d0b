// The IR's ops. Each is one row of the table in ops.c.
#ifndef INGOT_COMPILER_IR_OPS_H
#define INGOT_COMPILER_IR_OPS_H

#include "kernels/fused/scalar_ops.h"

// Scalar ops broadcast their operands as NumPy does. "dims" are the node's dims.
enum op {
#define X(id, name, operands, floats, integers, cost) OP_##id,
    SCALAR_OPS(X) // numbered as enum scalar_op
#undef X
    OP_CAST,
    OP_COPY,       // the same elements, stored in another layout
    OP_GUARD,      // inputs: condition, x; see ir_guard()
    OP_QUANTIZE,   // inputs: float32, scale, zero point; see ir_quantize()
    OP_DEQUANTIZE, // inputs: integers, scale, zero point
    OP_IOTA,       // 0, 1, 2, ... as int64
    OP_DIMS,       // an integer or bool tensor whose elements are its dims

    OP_RESHAPE,
    OP_PERMUTE, // axis i is the input's axis axes[i]
    OP_BROADCAST,
    OP_SLICE,  // along `axis`; dims: start, step
    OP_PAD,    // along `axis`; inputs: data, scalar; dims: count before
    OP_CONCAT, // along `axis`
    OP_GATHER, // inputs: data, indices...; see ir_index()

    OP_REDUCE, // keeps the reduced axes, with size 1

    // On bytes, the first two give int32 and have the inputs of enum integer_operand.
    OP_MATMUL, // inputs: a, b, perhaps a constant scale for each column, and then more constants to go beside
               // b. These and b may be halves that are widened as they are read, and then each scale is 1.
    OP_CONV,   // inputs: image, weights, and perhaps a constant scale for each channel; dims: pads
    OP_POOL,   // dims: pads

    OP_BUILTIN,  // a built-in kernel of the runtime; dims: its integer arguments
    OP_TRANSFER, // the same elements, row-major, at another placement; one of the two is the host
    OP_BIND,     // gives the late symbols in its dims the values of its input's elements
    OP_CHECK,    // dims: a condition, then the values that its message shows
    // Both end their inputs with their graphs' captures, and bind the late symbols in their dims.
    OP_IF,   // inputs: condition
    OP_LOOP, // inputs: trip count, carried...; the body's inputs match, with the iteration's number first

    OP_COUNT
};

// After the input, which is uint8, and the weights: one that broadcasts to a column of the result, and a
// scalar or one for each column.
enum integer_operand { INPUT_ZERO = 2, WEIGHT_ZERO, INTEGER_OPERANDS };

// After the input, which is float32, and the bytes of the weights: float32 constants of [blocks, columns].
enum blockwise_operand { BLOCK_SCALES = 2, BLOCK_ZEROS };

enum op_class { CLASS_SCALAR, CLASS_VIEW, CLASS_REDUCE, CLASS_HEAVY, CLASS_BUILTIN, CLASS_CONTROL };

struct builder;
struct node;

struct op_info {
    const char *name;
    enum op_class class;
    int cost; // of one element, in additions
    // Checks a new node's operands, and gives its result a shape where the builder has not. Its type is the
    // first operand's, unless this or the builder gives another.
    void (*infer)(struct builder *builder, struct node *node);
};

const struct op_info *op_info(enum op op);

#endif
