// The recurrence of an LSTM with 8-bit weights: each step quantises the hidden state, and multiplies bytes.
#include <math.h>

#include "kernels/builtin/sweep.h"
#include "kernels/float_state.h"
#include "kernels/tuned/integer/driver.h"

// ---- Weights ----

struct weight_format integer_recurrence_format(const struct target *target, int64_t hidden, int64_t columns,
                                               const void *zeros, bool is_signed)
{
    struct conv_shape shape = matrix_as_conv(1, hidden, columns);
    struct weight_matrix weights = {.zeros = {zeros, .column_stride = 1}, .is_signed = is_signed};
    return integer_choose(target, &shape, zeros ? &weights : NULL);
}

int64_t packed_integer_recurrence_bytes(struct weight_format format, int64_t hidden, int64_t columns)
{
    struct conv_shape shape = matrix_as_conv(1, hidden, columns);
    return (int64_t)integer_packed_bytes(&shape, format);
}

static bool pack(const struct builtin_call *call, struct error *error)
{
    (void)error;
    const ingot_tensor *bytes = &call->inputs[0];
    const struct weight_format *format = call->parameters;
    struct conv_shape shape = matrix_as_conv(1, bytes->shape[1], bytes->shape[2]);
    for (int64_t i = 0; i < bytes->shape[0]; i++) {
        struct weight_matrix weights = {.data = part_of(bytes, i),
                                        .zeros = {part_of(&call->inputs[1], i), .column_stride = 1},
                                        .is_signed = bytes->type == INGOT_INT8,
                                        .column_stride = 1,
                                        .channel_stride = bytes->shape[2]};
        integer_pack(call->pool, &shape, *format, &weights, part_of(&call->outputs[0], i));
    }
    return true;
}

const struct builtin_kernel pack_integer_recurrence_kernel = {"pack_8-bit_recurrence", pack, FOLD_ALWAYS};

// ---- A step ----

// It comes first in the scratch, and lasts from step to step.
struct state {
    _Alignas(LINE_BYTES) struct machine machine;
    struct integer_plan plan;
    const float *scales; // of the weights
    float scale;
    uint8_t zero;
};

static struct integer_product product_like(const struct builtin_call *call, const struct matmul *real,
                                           struct state *state)
{
    return (struct integer_product){.shape = matrix_as_conv(real->m, real->k, real->n),
                                    .format = ((const struct recurrence *)call->parameters)->format,
                                    .input = real->a,
                                    .input_scale = &state->scale,
                                    .zero = {.data = &state->zero},
                                    .packed = {.data = (void *)real->packed},
                                    .output = real->c,
                                    .requantization = {.type = INGOT_INT32}};
}

// Directions that run side by side have one thread each.
static size_t product_bytes(const struct builtin_call *call, const struct matmul *real)
{
    struct state state;
    struct integer_product product = product_like(call, real, &state);
    size_t alone = integer_scratch_bytes(call->target, &product, 1);
    size_t shared = integer_scratch_bytes(call->target, &product, pool_threads(call->pool));
    return sizeof state + (alone > shared ? alone : shared);
}

// As ir_quantize_range(). A sequence's last state still counts in the step that follows it.
static void find_range(const struct sweep *sweep, struct state *state)
{
    const struct cell *first = &sweep->first;
    float range[2] = {0, 0};
    for (int64_t i = 0; i < sweep->batch; i++) {
        int64_t length = length_of(sweep->call, i);
        if (sweep->step <= length || (length > 0 && !first->recurrence->clears_ended))
            sweep->steps->widen_range(first->hidden + i * first->size, first->size, range);
    }
    state->scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / UINT8_MAX;
    float zero = -range[0] / state->scale;
    state->zero = zero > 0 ? (uint8_t)rintf(zero < UINT8_MAX ? zero : UINT8_MAX) : 0;
}

// The state's scale may be a denormal, though the state and the gates are not.
static void multiply(const struct sweep *sweep)
{
    struct state *state = sweep->machine.scratch;
    const struct matmul *real = &sweep->product;
    if (sweep->step == 0) {
        struct integer_product product = product_like(sweep->call, real, state);
        state->scales = part_of(&sweep->call->inputs[RECURRENCE_SCALES], sweep->direction);
        state->machine = sweep->machine;
        state->machine.scratch = state + 1;
        make_integer_plan(&state->plan, &state->machine, &product, pool_threads(state->machine.pool));
    }
    uint64_t float_state = get_float_state();
    set_float_state(IEEE_STATE);
    find_range(sweep, state);
    run_integer_plan(&state->plan);
    for (int64_t row = 0; row < real->m; row++)
        sweep->steps->scale_sums((float *)real->c.data + row * real->c.row_stride, real->n, state->scale,
                                 state->scales,
                                 (const float *)real->residual.data + row * real->residual.row_stride);
    set_float_state(float_state);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    return run_sweeps(call, &(struct state_product){product_bytes, multiply}, error);
}

const struct builtin_kernel integer_recurrence_kernel = {"8-bit_recurrence", run, FOLD_IF_SMALL};
