// Dim expressions at run time: a table in which each entry refers only to earlier ones.
#ifndef INGOT_RUNTIME_DIMS_H
#define INGOT_RUNTIME_DIMS_H

#include "base/types.h"

enum dim_op {
    DIM_CONSTANT, // `value`
    DIM_SYMBOL,   // symbol number `value`
    DIM_ADD,
    DIM_MUL,
    DIM_DIV,
    DIM_MOD,
    DIM_MIN,
    DIM_MAX,
    DIM_BROADCAST,
    DIM_LESS,
    DIM_EQUAL
};

struct dim_entry {
    enum dim_op op;
    bool late; // depends on a symbol that is bound during the run
    int left, right;
    int64_t value;
};

// Evaluates the entries in [begin, end) that are `late`, or those that are not. False if one overflows.
bool dims_evaluate(const struct dim_entry *entries, int begin, int end, bool late, const int64_t *symbols,
                   int64_t *values);

// Both give 0 for a divisor of 0.
static inline int64_t floor_divide(int64_t a, int64_t b)
{
    if (b == 0 || b == -1)
        return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t floor_modulo(int64_t a, int64_t b)
{
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#endif
