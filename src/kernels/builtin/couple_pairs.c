// Class probabilities from those of pairs, by the second method of Wu, Lin and Weng (2004).
//
// It minimises p'Qp over distributions p, one coordinate at a time. It stops where LIBSVM does, since that
// shows in the third digit.
#include <math.h>

#include "kernels/builtin/ml.h"
#include "kernels/builtin/rows.h"

enum { MOST_SWEEPS = 100 };
#define TOLERANCE 0.005

static void fill_matrix(const float *chances, int64_t count, double *q)
{
    for (int64_t i = 0; i < count; i++) {
        double squares = 0;
        for (int64_t j = 0; j < count; j++) {
            double loses = j == i ? 0 : chances[j * count + i];
            squares += loses * loses;
            q[i * count + j] = -loses * chances[i * count + j];
        }
        q[i * count + i] = squares;
    }
}

// Sets the gradient Qp, and returns p'Qp.
static double objective(const double *q, const double *p, int64_t count, double *gradient)
{
    double value = 0;
    for (int64_t i = 0; i < count; i++) {
        gradient[i] = 0;
        for (int64_t j = 0; j < count; j++)
            gradient[i] += q[i * count + j] * p[j];
        value += p[i] * gradient[i];
    }
    return value;
}

static void couple_row(const struct builtin_call *call, int64_t row, void *scratch)
{
    int64_t count = call->outputs[0].shape[1];
    double *q = scratch, *p = q + count * count, *gradient = p + count;
    fill_matrix((const float *)call->inputs[0].data + row * count * count, count, q);
    for (int64_t i = 0; i < count; i++)
        p[i] = 1 / (double)count;
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        double value = objective(q, p, count, gradient), worst = 0;
        for (int64_t i = 0; i < count; i++)
            worst = fmax(worst, fabs(gradient[i] - value));
        if (worst < TOLERANCE / (double)count)
            break;
        for (int64_t i = 0; i < count; i++) {
            double step = (value - gradient[i]) / q[i * count + i], shrink = 1 / (1 + step);
            value = (value + step * (step * q[i * count + i] + 2 * gradient[i])) * shrink * shrink;
            p[i] += step;
            for (int64_t j = 0; j < count; j++) {
                gradient[j] = (gradient[j] + step * q[i * count + j]) * shrink;
                p[j] *= shrink;
            }
        }
    }
    for (int64_t i = 0; i < count; i++)
        set_real(call->outputs, row * count + i, p[i]);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    enum { USUAL_STEPS_A_PAIR = 12 };
    int64_t count = call->outputs[0].shape[1];
    struct row_work work = {call->outputs[0].shape[0], (double)(count * count * USUAL_STEPS_A_PAIR),
                            count * (count + 2) * (int64_t)sizeof(double)};
    return for_each_row(call, work, couple_row, error);
}

const struct builtin_kernel couple_pairs_kernel = {"couple-pairs", run, FOLD_NEVER};
