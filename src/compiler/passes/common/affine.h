// Recognises a matmul or convolution by constant weights, with its bias.
#ifndef INGOT_COMPILER_PASSES_COMMON_AFFINE_H
#define INGOT_COMPILER_PASSES_COMMON_AFFINE_H

#include "compiler/ir/graph.h"

// x * weights + bias, where nothing else reads the product.
struct affine {
    const struct node *heavy; // NULL if the value is no such thing
    struct value *bias;       // or NULL
};

struct affine as_affine(const struct value *value);

// Whether a constant broadcasts to the heavy op's result along all axes but its columns.
bool is_per_column(const struct value *constant, const struct node *heavy);

#endif
