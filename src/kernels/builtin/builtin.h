// Built-in kernels: the irregular ops, such as top-k and scatter, which neither fuse nor are generated.
#ifndef INGOT_KERNELS_BUILTIN_BUILTIN_H
#define INGOT_KERNELS_BUILTIN_BUILTIN_H

#include "kernels/cancel.h"
#include "kernels/tuned/heavy.h"
#include "memory/journal.h"
#include "memory/region.h"

// Where several devices split the batch: this one's first row, and the rows of the whole. Otherwise zeros.
// A list that is fed and split stays in one piece, so a kernel that reads it can look at the others' items.
struct batch_share {
    int64_t first_row, all_rows;
};

// Tensors are dense, row-major and aligned to their elements, and may be empty. An output overlaps nothing,
// but that of an update or a scatter may be its first input.
// On the CPU a float16 or bfloat16 operand or result is held as float32.
struct builtin_call {
    const struct target *target;
    struct pool *pool;
    int input_count, output_count;
    const ingot_tensor *inputs, *outputs;
    const int64_t *dims;
    const void *parameters;
    struct heap *heap; // for what string and box results point to
    struct batch_share share;
    struct region *scratch; // see builtin_scratch()
    struct quota *quota;
    struct journal *journal; // for what is written over in place, or NULL
};

// Memory until the kernel returns or asks again, aligned to a cache line. NULL on failure.
static inline void *builtin_scratch(const struct builtin_call *call, size_t bytes, struct error *error)
{
    return region_reserve(call->quota, call->scratch, bytes, "scratch", error) ? call->scratch->data : NULL;
}

// Whether the compiler may run a kernel whose inputs are constants. It gives the kernel no heap.
enum folding {
    FOLD_NEVER,
    FOLD_ALWAYS,  // its time is about linear in its elements
    FOLD_IF_SMALL // its time may grow with their square, or it calls tuned kernels
};

struct builtin_kernel {
    const char *name;
    // The executor puts the node's name in front of an error. A kernel that may take seconds asks
    // is_cancelled().
    bool (*run)(const struct builtin_call *call, struct error *error);
    enum folding folding;
};

#endif
