// A kernel: the nodes that one launch computes, and the loop nests that they become.
#ifndef INGOT_COMPILER_IR_KERNEL_H
#define INGOT_COMPILER_IR_KERNEL_H

#include "compiler/ir/graph.h"
#include "kernels/fused/nest.h"
#include "kernels/tuned/integer.h"

enum kernel_kind {
    KERNEL_MAP,
    KERNEL_ROW,
    KERNEL_HEAVY, // a tuned kernel and its epilogue
    KERNEL_CHAIN, // other kernels, run block by block
    KERNEL_NODE   // one built-in or control node
};

// A stored result. In a row kernel it has an element for each row, or for each element of the frame; in
// either case in the frame's row-major order.
struct kernel_output {
    struct value *value;
    bool per_row;
};

// What a row kernel iterates over: the shape that its reductions read, and the axes that they reduce.
struct frame {
    const struct value *input;
    unsigned axes;
};

// What a tuned kernel does to its sums while they are in registers.
struct register_epilogue {
    struct value *bias;     // a constant with one element a channel, or NULL
    struct value *residual; // a strided view of a stored value, or NULL
    float low, high;
    struct value *offset, *scale, *row_scale,
        *table;                           // of an integer kernel, or NULL; see kernels/tuned/integer.h
    struct requantization requantization; // likewise, but for its type, `low` and `high`
    struct value *result; // if this is not the kernel's root, a nest takes it the rest of the way: in place,
                          // or from an integer kernel's block
};

// Whether an operand should bypass the cache. The same for every back end.
struct cache_hint {
    const struct value *operand;
    const struct dim *stream; // a condition
    const char *reason;
};

// What hides columns from a chain; see struct chain_mask.
struct score_mask {
    struct value *value;       // NULL if nothing does
    const struct shape *shape; // of the scores where it is applied
    bool hides_where;
    float fill, gain;
};

struct kernel {
    int id; // its place in the module's kernels
    enum kernel_kind kind;
    struct node *root;                  // its last node, at whose position it runs
    LIST(struct node *) nodes;          // in graph order; a view may be in several kernels
    LIST(struct kernel_output) outputs; // the root's first
    struct frame frame;
    bool keeps_loops; // its nest has one for each axis of its result whose size is not 1, in their order
    const struct cache_hint *hints; // for each operand, or none
    int hint_count;

    LIST(struct kernel *) links; // of a chain, in order
    struct score_mask mask;

    struct node *heavy;
    // Or NULL. A convolution reads these two, whose product is its input. An integer matmul quantises the
    // first, with the second as its scale.
    struct value *gated, *gate;
    struct register_epilogue registers;
    int epilogue_operands;    // at most, besides its result
    LIST(struct node *) path; // the reshapes and permutes from the heavy op to the root
};

// The node that it is named after.
static inline const struct node *kernel_chief(const struct kernel *kernel)
{
    return kernel->heavy ? kernel->heavy : kernel->root;
}

// For a profile or a plan: "map", "row", "matmul", "conv", "pool", "chain", a built-in kernel's name, or
// "bind".
const char *kernel_kind_name(const struct kernel *kernel);

// The ONNX nodes that a kernel came from, as the module's source numbers in rising order.
// See origins_listed_by(). This list and the next are in the module's scratch.
int kernel_sources(struct module *module, const struct kernel *kernel, int **sources);

// The stored values, inputs and constants that a kernel reads, each once.
int kernel_inputs(struct module *module, const struct kernel *kernel, struct value ***inputs);

// Its arithmetic, counted as the operators define it, and the least that it must move to and from memory.
const struct dim *node_flops(struct module *module, const struct node *node);
const struct dim *kernel_flops(struct module *module, const struct kernel *kernel);
const struct dim *kernel_bytes(struct module *module, const struct kernel *kernel);

// NULL when cache hints are off.
static inline const struct cache_hint *kernel_hint(const struct kernel *kernel, const struct value *operand)
{
    for (int i = 0; i < kernel->hint_count; i++)
        if (kernel->hints[i].operand == operand)
            return &kernel->hints[i];
    return NULL;
}

// An OpenCL device may give a kernel only 1 KiB of arguments, of which a tuned kernel's own take half. A
// buffer takes 16 bytes and a dim 8. So there a kernel has few operands, and past a few dims its fixed sizes
// are code.
enum { FEW_OPERANDS = 32, FEW_EPILOGUE_OPERANDS = 12, FEW_DIMS = 16 };

static inline bool takes_few_arguments(const struct module *module, const struct node *node)
{
    enum { ENOUGH_BYTES = 4096 };
    if (node->placement == ON_HOST)
        return false;
    const struct placement *placement = &module->placing.placements.items[node->placement];
    for (int i = 0; i < placement->device_count; i++)
        if (placement->devices[i]->argument_bytes < ENOUGH_BYTES)
            return true;
    return false;
}

// The axis of a heavy op's result along which its columns run: the channels, or a matrix's last.
static inline int heavy_column_axis(const struct node *heavy)
{
    return heavy->op == OP_MATMUL ? heavy->outputs[0]->shape.rank - 1 : 1;
}

// What one of a nest's buffers stands for: a stored value, from an offset in elements.
struct nest_buffer {
    struct value *value;
    const struct dim *offset;
};

struct bound_nest {
    struct nest nest;
    LIST(struct nest_buffer) buffers;
    LIST(const struct dim *) dims;
    LIST(const struct node *) sites; // whose index a fault is about
};

static inline const struct dim *amount_as_dim(struct module *module, const struct bound_nest *bound,
                                              struct amount amount)
{
    return amount.dim == NO_OPERAND ? dim_constant(&module->dims, amount.constant)
                                    : bound->dims.items[amount.dim];
}

struct nest_list {
    struct bound_nest *items;
    int count, capacity;
};

// The nests that compute a map or row kernel, or the part of an epilogue that is not done in registers.
// A value is loaded if it is `stored` by another kernel or has no producer; all else is computed in line.
// Pad and concat give a nest or a stage for each piece. They must be read at a loop's position plus an
// offset, and not in a row kernel or an epilogue. The nests are in the module's scratch.
struct nest_list kernel_nests(struct module *module, const struct kernel *kernel);

#endif
