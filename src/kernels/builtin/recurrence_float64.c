// The recurrence of RNN, GRU and LSTM in float64: plain scalar code, a sequence at a time.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "kernels/builtin/recurrence.h"
#include "kernels/builtin/rows.h"

// One sequence in one direction.
struct sequence {
    const struct recurrence *recurrence;
    const struct gate_activation *activations;
    int64_t size;
    const double *weights, *extra; // the latter may be NULL
    double *hidden, *memory;
    double *previous, *reset; // room for the last hidden state, and for a GRU's after its reset
};

static double clamped(double x, double low, double high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

static double activate(const struct gate_activation *activation, double x)
{
    double alpha = activation->alpha, beta = activation->beta;
    switch (activation->function) {
    case GATE_SIGMOID:
        return 1 / (1 + exp(-x));
    case GATE_TANH:
        return tanh(x);
    case GATE_RELU:
        return x < 0 ? 0 : x;
    case GATE_AFFINE:
        return alpha * x + beta;
    case GATE_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case GATE_THRESHOLDED_RELU:
        return x < alpha ? 0 : x;
    case GATE_SCALED_TANH:
        return alpha * tanh(beta * x);
    case GATE_HARD_SIGMOID:
        return clamped(alpha * x + beta, 0, 1);
    case GATE_ELU:
        return x < 0 ? alpha * expm1(x) : x;
    case GATE_SOFTSIGN:
        return x / (1 + fabs(x));
    default:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    }
}

static double product(const struct sequence *s, int64_t row, const double *state)
{
    double sum = 0;
    for (int64_t i = 0; i < s->size; i++)
        sum += s->weights[row * s->size + i] * state[i];
    return sum;
}

static double open_gate(const struct sequence *s, int activation, double sum)
{
    return activate(&s->activations[activation], clamped(sum, -s->recurrence->clip, s->recurrence->clip));
}

static double gate_sum(const struct sequence *s, const double *shares, int gate, int64_t i)
{
    return shares[gate * s->size + i] + product(s, gate * s->size + i, s->previous);
}

static void step_gru(const struct sequence *s, const double *shares)
{
    bool is_linear = s->recurrence->linear_before_reset;
    for (int64_t i = 0; i < s->size; i++)
        s->reset[i] = open_gate(s, 0, gate_sum(s, shares, 1, i)) * (is_linear ? 1 : s->previous[i]);
    for (int64_t i = 0; i < s->size; i++) {
        double own =
            product(s, 2 * s->size + i, is_linear ? s->previous : s->reset) + (s->extra ? s->extra[i] : 0);
        double candidate = open_gate(s, 1, shares[2 * s->size + i] + own * (is_linear ? s->reset[i] : 1));
        double update = open_gate(s, 0, gate_sum(s, shares, 0, i));
        s->hidden[i] = (1 - update) * candidate + update * s->previous[i];
    }
}

static double lstm_gate(const struct sequence *s, const double *shares, int gate, int64_t i)
{
    return open_gate(
        s, 0, gate_sum(s, shares, gate, i) + (s->extra ? s->extra[gate * s->size + i] * s->memory[i] : 0));
}

static void step_lstm(const struct sequence *s, const double *shares)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    for (int64_t i = 0; i < s->size; i++) {
        double input = lstm_gate(s, shares, INPUT, i);
        double forget = s->recurrence->couples_forget ? 1 - input : lstm_gate(s, shares, FORGET, i);
        s->memory[i] = forget * s->memory[i] + input * open_gate(s, 1, gate_sum(s, shares, CANDIDATE, i));
        s->hidden[i] = lstm_gate(s, shares, OUTPUT, i) * activate(&s->activations[2], s->memory[i]);
    }
}

static void step(const struct sequence *s, const double *shares)
{
    memcpy(s->previous, s->hidden, (size_t)s->size * sizeof(double));
    if (s->recurrence->kind == CELL_GRU)
        step_gru(s, shares);
    else if (s->recurrence->kind == CELL_LSTM)
        step_lstm(s, shares);
    else
        for (int64_t i = 0; i < s->size; i++)
            s->hidden[i] = open_gate(s, 0, gate_sum(s, shares, 0, i));
}

static double *start_state(const ingot_tensor *state, const ingot_tensor *initial, int64_t row,
                           bool is_cleared)
{
    int64_t size = state->shape[2];
    double *own = (double *)state->data + row * size;
    for (int64_t i = 0; i < size; i++)
        own[i] = is_cleared || element_count(initial) == 0 ? 0 : real_at(initial, row * size + i);
    return own;
}

static void run_sequence(const struct builtin_call *call, int64_t row, void *scratch)
{
    const struct recurrence *recurrence = call->parameters;
    const ingot_tensor *gates = &call->inputs[RECURRENCE_GATES], *extra = &call->inputs[RECURRENCE_EXTRA];
    const ingot_tensor *lengths = &call->inputs[RECURRENCE_LENGTHS], *all = &call->outputs[0];
    int64_t batch = gates->shape[1], directions = gates->shape[2], width = gates->shape[3],
            size = all->shape[3];
    int64_t direction = row / batch, item = row % batch;
    int64_t length = element_count(lengths) ? ((const int64_t *)lengths->data)[item] : gates->shape[0];
    bool is_cleared = element_count(lengths) && length == 0;
    struct sequence s = {
        .recurrence = recurrence,
        .activations = recurrence->activations[direction],
        .size = size,
        .weights = (const double *)call->inputs[RECURRENCE_WEIGHTS].data + direction * width * size,
        .extra = element_count(extra) ? (const double *)extra->data + direction * extra->shape[1] : NULL,
        .hidden = start_state(&call->outputs[1], &call->inputs[RECURRENCE_HIDDEN], row, is_cleared),
        .previous = scratch,
        .reset = (double *)scratch + size};
    if (recurrence->kind == CELL_LSTM)
        s.memory = start_state(&call->outputs[2], &call->inputs[RECURRENCE_MEMORY], row, is_cleared);
    for (int64_t i = 0; i < gates->shape[0] && !is_cancelled(width * size); i++) {
        int64_t time = i < length && (direction || recurrence->reverse) ? length - 1 - i : i;
        if (i < length)
            step(&s, (const double *)gates->data + ((time * batch + item) * directions + direction) * width);
        for (int64_t j = 0; all->shape[0] && j < size; j++)
            set_real(all, (time * directions * batch + row) * size + j, i < length ? s.hidden[j] : 0);
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const int64_t *sizes = call->inputs[RECURRENCE_GATES].shape,
                  *lengths = call->inputs[RECURRENCE_LENGTHS].data;
    for (int64_t i = 0; i < element_count(&call->inputs[RECURRENCE_LENGTHS]); i++)
        if (lengths[i] < 0 || lengths[i] > sizes[0])
            return fail(error, INGOT_BAD_INPUT,
                        "a sequence length of %" PRId64 " is out of range for %" PRId64 " steps", lengths[i],
                        sizes[0]);
    int64_t size = call->outputs[0].shape[3];
    struct row_work work = {sizes[1] * sizes[2], (double)sizes[0] * (double)sizes[3] * (double)size,
                            2 * size * (int64_t)sizeof(double)};
    return for_each_row(call, work, run_sequence, error);
}

const struct builtin_kernel float64_recurrence_kernel = {"recurrence-float64", run, FOLD_NEVER};
