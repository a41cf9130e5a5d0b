// The arguments of a fused kernel. Generated code holds a copy of this file, so it includes nothing.
#ifndef INGOT_KERNELS_FUSED_NEST_CALL_H
#define INGOT_KERNELS_FUSED_NEST_CALL_H

// An index that was out of range, or with a negative extent another fault. A kernel writes it only then.
struct fault {
    __INT64_TYPE__ raised, site, index, extent;
};

struct nest_call {
    void *const *buffers;
    const __INT64_TYPE__ *dims;
    __INT64_TYPE__ row_begin, row_end, column_begin, column_end;
    void *scratch; // aligned to 64 bytes, and this call's alone
    struct fault *fault;
};

typedef void nest_function(const struct nest_call *call);

#endif
