// One direction of a recurrent layer, as the product with its hidden state sees it. recurrence.c runs it.
#ifndef INGOT_KERNELS_BUILTIN_SWEEP_H
#define INGOT_KERNELS_BUILTIN_SWEEP_H

#include "base/types.h"
#include "kernels/builtin/recurrence.h"
#include "kernels/builtin/rows.h"

struct sweep {
    const struct builtin_call *call;
    const struct cell_steps *steps;
    struct machine machine; // with the product's scratch
    int64_t direction, step;
    bool backwards;
    int64_t batch, width;  // of a sequence's gates
    struct cell first;     // of the batch
    struct matmul product; // gates = hidden state x weights + the input's share
};

// How a sweep's product is done. It is a table so that a float model's library links no integer kernel.
struct state_product {
    size_t (*scratch_bytes)(const struct builtin_call *call, const struct matmul *product);
    void (*run)(const struct sweep *sweep);
};

bool run_sweeps(const struct builtin_call *call, const struct state_product *multiplier, struct error *error);

// The part of a tensor at a place on its first axis.
static inline void *part_of(const ingot_tensor *tensor, int64_t place)
{
    return (char *)tensor->data +
           place * count_between(tensor, 1, tensor->rank) * (int64_t)type_size(tensor->type);
}

static inline int64_t length_of(const struct builtin_call *call, int64_t sequence)
{
    const ingot_tensor *lengths = &call->inputs[RECURRENCE_LENGTHS];
    return lengths->shape[0] ? ((const int64_t *)lengths->data)[sequence]
                             : call->inputs[RECURRENCE_GATES].shape[0];
}

#endif
