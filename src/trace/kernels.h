// What a profile says about each kernel. A model keeps these descriptions in a table, which may outlive it.
#ifndef INGOT_TRACE_KERNELS_H
#define INGOT_TRACE_KERNELS_H

#include <stdint.h>

#include "base/arena.h"
#include "base/types.h"

struct trace_node {
    const char *name, *op_type; // as in the ONNX graph
    double share;               // of the kernel's time; a kernel's shares add up to 1
    const char *module_path;    // ends in a slash; without one, the name is the path
};

// A NULL text is copied as "".
struct trace_kernel {
    int id;
    const char *name; // of its events
    const char *kind, *algorithm;
    double flops_saved;  // the part of its operators' arithmetic that the algorithm avoids
    ingot_type operands; // of its products, if they are uint8 or bfloat16
    unsigned remedies;   // a bit for each of trace/remedies.h that would make it faster
    const struct trace_node *nodes;
    int node_count;
    uint64_t table; // set by kernel_table_create(): tells one program's kernels from another's
};

struct kernel_table {
    const struct trace_kernel *kernels;
    int count;
    int64_t weight_bytes; // that the program holds on the host
    struct arena arena;   // also for the names of the program's tensors
    struct kernel_table *next_retired;
};

// Copies all that `kernels` points to. Events may name the table's kernels until `owner` is freed; a running
// profiler then keeps the table until it has read them. Only inside try_call().
struct kernel_table *kernel_table_create(struct arena *owner, const struct trace_kernel *kernels, int count);

struct trace_kernel trace_kernel_copy(struct arena *arena, const struct trace_kernel *kernel);

// For the profiler.
void kernel_table_destroy(struct kernel_table *table);

#endif
