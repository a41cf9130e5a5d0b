// What built-in kernels share: real elements, and spreading rows over threads.
#ifndef INGOT_KERNELS_BUILTIN_ROWS_H
#define INGOT_KERNELS_BUILTIN_ROWS_H

#include "kernels/builtin/builtin.h"

// Counting from 1.
static inline int64_t size_from_end(const ingot_tensor *tensor, int place)
{
    return tensor->shape[tensor->rank - place];
}

// For float32 and float64.
static inline double real_at(const ingot_tensor *tensor, int64_t index)
{
    return tensor->type == INGOT_FLOAT32 ? ((float *)tensor->data)[index] : ((double *)tensor->data)[index];
}

static inline void set_real(const ingot_tensor *tensor, int64_t index, double value)
{
    if (tensor->type == INGOT_FLOAT32)
        ((float *)tensor->data)[index] = (float)value;
    else
        ((double *)tensor->data)[index] = value;
}

// Many elements may share one long string, so the memory of strings does not bound the time that they take.
enum { STRING_WORK = 1024 };

// Rows that do not depend on one another.
struct row_work {
    int64_t rows;
    double steps;          // of scalar work in a row, roughly
    int64_t scratch_bytes; // for each thread
};

typedef void row_function(const struct builtin_call *call, int64_t row, void *scratch);

// Leaves out the remaining rows once the run is cancelled.
bool for_each_row(const struct builtin_call *call, struct row_work work, row_function *function,
                  struct error *error);

#endif
