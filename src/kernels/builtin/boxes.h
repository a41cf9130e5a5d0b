// Sequences and optionals while a model runs.
//
// A box is the address of an immutable tensor in the run's heap, held as an int64. A sequence is a list of
// boxes, which views can cut and join like any tensor. An optional is a list of one box or none.
#ifndef INGOT_KERNELS_BUILTIN_BOXES_H
#define INGOT_KERNELS_BUILTIN_BOXES_H

#include "kernels/builtin/builtin.h"

typedef const ingot_tensor *box;
_Static_assert(sizeof(box) == sizeof(int64_t), "a box is held as an int64");

static inline bool may_hold_addresses(ingot_type type)
{
    return type == INGOT_INT64 || type == INGOT_STRING;
}

// In place of the rank that all the items of a sequence have.
enum { NO_ITEMS = -1, MIXED_RANKS = -2 };

static inline int common_rank(int a, int b)
{
    if (a == NO_ITEMS || b == NO_ITEMS)
        return a == NO_ITEMS ? b : a;
    return a == b ? a : MIXED_RANKS;
}

// A tensor whose elements are not yet set. NULL on failure.
ingot_tensor *box_create(struct heap *heap, ingot_type type, int rank, const int64_t *shape,
                         struct error *error);

// Their dims are an axis of the whole tensor, and whether the items lack that axis.
extern const struct builtin_kernel split_kernel;        // tensor, lengths -> boxes
extern const struct builtin_kernel joined_shape_kernel; // boxes -> the sizes of what join_kernel gives
extern const struct builtin_kernel join_kernel;         // boxes -> tensor

extern const struct builtin_kernel box_kernel; // tensors... -> boxes

#endif
