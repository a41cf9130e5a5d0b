// Top-k for a small k, down the columns of a float32 matrix.
#ifndef INGOT_KERNELS_BUILTIN_FEW_BEST_H
#define INGOT_KERNELS_BUILTIN_FEW_BEST_H

#include "kernels/builtin/numeric.h"

enum { FEW_BEST_COLUMNS = 128 }; // of a block, whose state then takes a third of L1 at most

struct column_block {
    const float *numbers; // [rows, columns]
    float *values;        // [k, columns], like the positions
    int64_t *positions;
    int64_t rows, columns, k, stride; // the three share the stride of their rows
    bool largest;
};

typedef void few_best_finder(const struct column_block *block);
few_best_finder EACH_BUILD(find_few_best);

#endif
