// What built-in kernels share: sizes, real elements, stopping early, and spreading rows over threads.
#ifndef INGOT_KERNELS_BUILTIN_ROWS_H
#define INGOT_KERNELS_BUILTIN_ROWS_H

#include "kernels/builtin/builtin.h"

// Of the axes from `first` up to `end`.
static inline int64_t count_between(const ingot_tensor *tensor, int first, int end)
{
    int64_t count = 1;
    for (int i = first; i < end; i++)
        count *= tensor->shape[i];
    return count;
}

static inline int64_t count_of(const ingot_tensor *tensor)
{
    return count_between(tensor, 0, tensor->rank);
}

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

// For a kernel whose time can grow faster than its operands, to ask every few microseconds. On true
// it may leave its results unfinished, since the run then fails as cancelled.
bool is_cancelled(const struct builtin_call *call);

// The number of turns of that many scalar steps each after which to ask.
static inline int64_t turns_for_each_look(double steps)
{
    enum { STEPS_FOR_EACH_LOOK = 1 << 16 };
    return 1 + (int64_t)(STEPS_FOR_EACH_LOOK / (1 + steps));
}

// is_cancelled(), for a loop of short turns: it asks once in a period.
static inline bool is_cancelled_at(const struct builtin_call *call, int64_t turn, int64_t period)
{
    return turn % period == period - 1 && is_cancelled(call);
}

// Many elements may share one long string, so the memory of strings does not bound the time that they take.
enum { STRINGS_FOR_EACH_LOOK = 64 };

// The condition of a loop over `count` strings.
static inline bool has_turn(const struct builtin_call *call, int64_t turn, int64_t count)
{
    return turn < count && !is_cancelled_at(call, turn, STRINGS_FOR_EACH_LOOK);
}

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
