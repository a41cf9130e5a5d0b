// Determinants, by elimination with partial pivoting in float64.
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"

// Brings the column's largest element, or a NaN, to the diagonal. Returns whether two rows changed places.
static bool choose_pivot(double *matrix, int64_t n, int64_t column)
{
    int64_t best = column;
    for (int64_t row = column + 1; row < n; row++)
        if (isnan(matrix[row * n + column]) ||
            fabs(matrix[row * n + column]) > fabs(matrix[best * n + column]))
            best = row;
    for (int64_t i = column; i < n; i++) {
        double moved = matrix[best * n + i];
        matrix[best * n + i] = matrix[column * n + i];
        matrix[column * n + i] = moved;
    }
    return best != column;
}

static void find_determinant(const struct builtin_call *call, int64_t index, void *scratch)
{
    int64_t n = size_from_end(&call->inputs[0], 1);
    double *matrix = scratch;
    for (int64_t i = 0; i < n * n; i++)
        matrix[i] = real_at(&call->inputs[0], index * n * n + i);
    // The product's exponent is kept apart, so that only a result that is out of range overflows.
    double fraction = 1;
    int exponent = 0;
    for (int64_t column = 0; column < n && !is_cancelled(n * n); column++) {
        double sign = choose_pivot(matrix, n, column) ? -1 : 1;
        const double *pivot_row = matrix + column * n;
        int shift = 0;
        fraction = frexp(fraction * sign * pivot_row[column], &shift);
        exponent += shift;
        for (int64_t row = column + 1; row < n && pivot_row[column] != 0; row++) {
            double factor = matrix[row * n + column] / pivot_row[column];
            for (int64_t i = column + 1; i < n; i++)
                matrix[row * n + i] -= factor * pivot_row[i];
        }
    }
    set_real(&call->outputs[0], index, ldexp(fraction, exponent));
}

static bool run(const struct builtin_call *call, struct error *error)
{
    int64_t n = size_from_end(&call->inputs[0], 1);
    struct row_work work = {element_count(&call->outputs[0]), (double)(n * n) * (double)n,
                            n * n * (int64_t)sizeof(double)};
    return for_each_row(call, work, find_determinant, error);
}

const struct builtin_kernel determinant_kernel = {"determinant", run, FOLD_IF_SMALL};
