// Evaluates the table of dim expressions.
#include "runtime/dims.h"

static bool apply(enum dim_op op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
    case DIM_ADD:
        return !__builtin_add_overflow(a, b, result);
    case DIM_MUL:
        return !__builtin_mul_overflow(a, b, result);
    case DIM_DIV:
        *result = floor_divide(a, b);
        break;
    case DIM_MOD:
        *result = floor_modulo(a, b);
        break;
    case DIM_MIN:
        *result = min_int(a, b);
        break;
    case DIM_MAX:
        *result = max_int(a, b);
        break;
    case DIM_BROADCAST:
        *result = a == 1 ? b : a;
        break;
    case DIM_LESS:
        *result = a < b;
        break;
    default:
        *result = a == b;
        break;
    }
    return true;
}

bool dims_evaluate(const struct dim_entry *entries, int begin, int end, bool late, const int64_t *symbols,
                   int64_t *values)
{
    for (int i = begin; i < end; i++) {
        const struct dim_entry *entry = &entries[i];
        if (entry->late != late)
            continue;
        if (entry->op == DIM_CONSTANT)
            values[i] = entry->value;
        else if (entry->op == DIM_SYMBOL)
            values[i] = symbols[entry->value];
        else if (!apply(entry->op, values[entry->left], values[entry->right], &values[i]))
            return false;
    }
    return true;
}
