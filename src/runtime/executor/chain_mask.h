// Finds the columns that a chain's mask hides from some rows, which are counted through all the batches.
#ifndef INGOT_RUNTIME_EXECUTOR_CHAIN_MASK_H
#define INGOT_RUNTIME_EXECUTOR_CHAIN_MASK_H

#include "runtime/executor/state.h"

// From column `first` on, each row's mask is one number, which is at least `margin` below another of that
// row.
struct hidden_columns {
    int64_t first;
    float margin;
    const void *source; // the mask's first row, if the others follow it evenly; or NULL
};

// `first` is the number of columns if none is hidden. There is at least one column, and one row. Heads often
// share a mask, so `known` is what was found for as many other rows, or zeros.
struct hidden_columns find_hidden_columns(const struct executor *executor, const struct chain_mask *mask,
                                          int64_t first_row, int64_t rows, struct hidden_columns known);

// Whether those columns are sure to weigh nothing, if no product is greater in magnitude than this.
bool stay_hidden(const struct chain_mask *mask, struct hidden_columns hidden, double largest_product);

#endif
