// The gates of recurrent cells, a vector at a time.
#include "kernels/builtin/recurrence.h"
#include "kernels/fused/evaluator/loops.h"
#include "kernels/fused/prelude.h"

// Sets each element of `to` to an expression in which AT(array) is the same element of another array.
#define AT(array) (count - i >= LANES ? load_float32((array) + i) : load_first((array) + i, count - i))
#define FILL(to, expression) \
    do { \
        int64_t i = 0; \
        for (; count - i >= LANES; i += LANES) \
            store_float32((to) + i, expression); \
        if (i < count) \
            store_first((to) + i, expression, count - i); \
    } while (0)

static vector_f32 rare_function(const struct gate_activation *activation, vector_f32 x)
{
    const vector_f32 zero = {0};
    float alpha = activation->alpha;
    float beta = activation->beta;
    switch (activation->function) {
    case GATE_RELU:
        return vector_max_f32(x, zero);
    case GATE_AFFINE:
        return alpha * x + beta;
    case GATE_LEAKY_RELU:
        return vector_select_f32(x < 0, alpha * x, x);
    case GATE_THRESHOLDED_RELU:
        return vector_select_f32(x < alpha, zero, x);
    case GATE_SCALED_TANH:
        return alpha * vector_tanh_f32(beta * x);
    case GATE_HARD_SIGMOID:
        return vector_clamp(alpha * x + beta, 0, 1);
    case GATE_ELU:
        return vector_select_f32(x < 0, alpha * (vector_exp_f32(x) - 1), x);
    case GATE_SOFTSIGN:
        return x / (1 + vector_abs_f32(x));
    default:
        return vector_max_f32(x, zero) + vector_log_f32(1 + vector_exp_f32(-vector_abs_f32(x)));
    }
}

static void activate(const struct gate_activation *activation, float *to, const float *from, int64_t count)
{
    if (activation->function == GATE_SIGMOID)
        FILL(to, 1 / (1 + vector_exp_f32(-AT(from))));
    else if (activation->function == GATE_TANH)
        FILL(to, vector_tanh_f32(AT(from)));
    else
        FILL(to, rare_function(activation, AT(from)));
}

static void open_gates(const struct cell *cell, int activation, float *gates, int64_t count)
{
    float clip = cell->recurrence->clip;
    if (clip < __builtin_inff())
        FILL(gates, vector_clamp(AT(gates), -clip, clip));
    activate(&cell->activations[activation], gates, gates, count);
}

static void finish_rnn(const struct cell *cell)
{
    int64_t count = cell->size;
    open_gates(cell, 0, cell->gates, count);
    FILL(cell->hidden, AT(cell->gates));
}

static void reset_gru(const struct cell *cell)
{
    int64_t count = cell->size;
    const float *reset = cell->gates + count;
    open_gates(cell, 0, cell->gates, 2 * count);
    if (!cell->recurrence->linear_before_reset)
        FILL(cell->memory, AT(reset) * AT(cell->hidden));
}

static void finish_gru(const struct cell *cell)
{
    int64_t count = cell->size;
    const float *update = cell->gates;
    const float *reset = update + count;
    float *candidate = cell->gates + 2 * count;
    if (cell->recurrence->linear_before_reset)
        FILL(candidate, AT(cell->input) + AT(reset) * AT(candidate));
    else
        FILL(candidate, AT(cell->input) + AT(candidate));
    open_gates(cell, 1, candidate, count);
    FILL(cell->hidden, (1 - AT(update)) * AT(candidate) + AT(update) * AT(cell->hidden));
}

// Gates and peepholes are in the order input, output, forget.
static void open_lstm_gate(const struct cell *cell, int gate)
{
    int64_t count = cell->size;
    float *sums = cell->gates + gate * count;
    if (cell->peepholes)
        FILL(sums, AT(sums) + AT(cell->peepholes + gate * count) * AT(cell->memory));
    open_gates(cell, 0, sums, count);
}

static void finish_lstm(const struct cell *cell)
{
    int64_t count = cell->size;
    const float *input = cell->gates;
    const float *output = input + count;
    float *forget = cell->gates + 2 * count;
    float *candidate = forget + count;
    open_lstm_gate(cell, 0);
    if (cell->recurrence->couples_forget)
        FILL(forget, 1 - AT(input));
    else
        open_lstm_gate(cell, 2);
    open_gates(cell, 1, candidate, count);
    FILL(cell->memory, AT(forget) * AT(cell->memory) + AT(input) * AT(candidate));
    open_lstm_gate(cell, 1);
    activate(&cell->activations[2], candidate, cell->memory, count);
    FILL(cell->hidden, AT(output) * AT(candidate));
}

// The lanes past the end are 0, which the range must hold anyway.
static void widen_range(const float *x, int64_t count, float *range)
{
    vector_f32 low = splat_f32(range[0]), high = splat_f32(range[1]);
    for (int64_t i = 0; i < count; i += LANES) {
        low = vector_min_f32(low, AT(x));
        high = vector_max_f32(high, AT(x));
    }
    range[0] = fold_min_f32(low);
    range[1] = fold_max_f32(high);
}

// The smaller scale comes first, so that nothing overflows unless the result does.
static inline vector_f32 scaled(vector_f32 sums, vector_f32 scale, vector_f32 other)
{
    vector_i32 is_less = vector_abs_f32(other) < scale;
    return vector_f32_from_i32((vector_i32)sums) * vector_select_f32(is_less, other, scale) *
           vector_select_f32(is_less, scale, other);
}

static void scale_sums(float *gates, int64_t count, float scale, const float *scales, const float *shares)
{
    FILL(gates, scaled(AT(gates), splat_f32(scale), AT(scales)) + AT(shares));
}

const struct cell_steps WITH_ISA(cell_steps, INGOT_ISA) = {
    {finish_rnn, finish_gru, finish_lstm}, reset_gru, widen_range, scale_sums};
