// The recurrence of an LSTM with 8-bit weights: each step quantises the hidden state, and multiplies bytes.
#include <math.h>

#include "kernels/builtin/sweep.h"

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

static struct integer_product product_like(const struct builtin_call *call, const struct matmul *real)
{
    return (struct integer_product){
        .shape = matrix_as_conv(real->m, real->k, real->n),
        .format = ((const struct recurrence *)call->parameters)->format,
        .input = {.row_stride = real->k, .column_stride = 1},
        .packed = {.data = (void *)real->packed},
        .scale = {.column_stride = 1},
        .residual = {.row_stride = real->residual.row_stride, .column_stride = 1},
        .output = {real->c.data, real->c.row_stride, 1, {0}},
        .requantization = {.type = INGOT_FLOAT32, .low = -INFINITY, .high = INFINITY}};
}

// It comes first in the scratch, and lasts from step to step.
struct state {
    struct integer_product product;
    float scale;
    uint8_t zero;
    _Alignas(LINE_BYTES) uint8_t bytes[]; // with room for a whole last vector
};

static int64_t state_bytes(const struct matmul *real)
{
    return (int64_t)sizeof(struct state) + round_up(real->m * real->k, LINE_BYTES);
}

// Directions that run side by side have one thread each.
static size_t product_bytes(const struct builtin_call *call, const struct matmul *real)
{
    struct integer_product product = product_like(call, real);
    size_t alone = integer_scratch_bytes(call->target, &product, 1);
    size_t shared = integer_scratch_bytes(call->target, &product, pool_threads(call->pool));
    return (size_t)state_bytes(real) + (alone > shared ? alone : shared);
}

// As ir_quantize_range(). A sequence's last state still counts in the step that follows it.
static void quantize_state(const struct sweep *sweep, struct state *state)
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
    sweep->steps->quantize(state->bytes, first->hidden, sweep->batch * first->size, state->scale,
                           state->zero);
}

static void multiply(const struct sweep *sweep)
{
    struct machine machine = sweep->machine;
    struct state *state = machine.scratch;
    struct integer_product *product = &state->product;
    if (sweep->step == 0) {
        *product = product_like(sweep->call, &sweep->product);
        product->input.data = state->bytes;
        product->zero.data = &state->zero;
        product->row_scale.data = &state->scale;
        product->scale.data = part_of(&sweep->call->inputs[RECURRENCE_SCALES], sweep->direction);
    }
    product->residual.data = sweep->product.residual.data;
    quantize_state(sweep, state);
    machine.scratch = (char *)machine.scratch + state_bytes(&sweep->product);
    integer_run(&machine, product);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    return run_sweeps(call, &(struct state_product){product_bytes, multiply}, error);
}

const struct builtin_kernel integer_recurrence_kernel = {"8-bit_recurrence", run, FOLD_IF_SMALL};
