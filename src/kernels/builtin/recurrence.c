// Steps through a recurrent layer: a tuned product with the hidden state, then each sequence's gates.
#include "kernels/builtin/recurrence.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "kernels/builtin/sweep.h"
#include "kernels/spread.h"

// ---- Weights ----

int64_t packed_recurrence_floats(const struct target *target, int64_t hidden, int64_t columns)
{
    return round_up((int64_t)matmul_packed_bytes(target, hidden, columns), LINE_BYTES) /
           (int64_t)sizeof(float);
}

// NULL if it is empty.
static float *optional_part(const ingot_tensor *tensor, int64_t place)
{
    return element_count(tensor) ? part_of(tensor, place) : NULL;
}

static bool pack(const struct builtin_call *call, struct error *error)
{
    (void)error;
    const ingot_tensor *weights = &call->inputs[0];
    for (int64_t i = 0; i < weights->shape[0]; i++)
        matmul_pack(call->target, call->pool, weights->shape[2], weights->shape[1],
                    &(struct weight_matrix){part_of(weights, i), weights->shape[2], .channel_stride = 1},
                    part_of(&call->outputs[0], i));
    return true;
}

const struct builtin_kernel pack_recurrence_kernel = {"pack_recurrence", pack, FOLD_ALWAYS};

// ---- One direction ----

struct layer {
    const struct builtin_call *call;
    const struct state_product *multiplier;
    struct pool *pool; // for each product
    char *scratch;
    int64_t product_bytes, sweep_bytes; // of scratch, for each direction
};

static struct matmul product_of(const struct builtin_call *call, int64_t direction)
{
    const ingot_tensor *gates = &call->inputs[RECURRENCE_GATES];
    int64_t size = call->outputs[1].shape[2];
    bool is_gru = ((const struct recurrence *)call->parameters)->kind == CELL_GRU;
    return (struct matmul){.m = gates->shape[1],
                           .n = is_gru ? 2 * size : gates->shape[3],
                           .k = size,
                           .a = {optional_part(&call->outputs[1], direction), size, 1, {0}},
                           .packed = part_of(&call->inputs[RECURRENCE_WEIGHTS], direction),
                           .c = {.row_stride = gates->shape[3], .column_stride = 1},
                           .residual = {.row_stride = count_between(gates, 2, 4), .column_stride = 1},
                           .epilogue = {.low = -INFINITY, .high = INFINITY}};
}

// Every sequence starts at step 0, in either direction. The steps after its last are at its padding.
static int64_t time_of(const struct sweep *sweep, int64_t sequence)
{
    int64_t length = length_of(sweep->call, sequence);
    return sweep->backwards && sweep->step < length ? length - 1 - sweep->step : sweep->step;
}

// Zeros if `from` is NULL.
static void set_vector(float *to, const float *from, int64_t size)
{
    if (from)
        memcpy(to, from, (size_t)size * sizeof *to);
    else
        memset(to, 0, (size_t)size * sizeof *to);
}

static void start_state(const struct sweep *sweep, enum recurrence_input which, float *state)
{
    const float *initial = optional_part(&sweep->call->inputs[which], sweep->direction);
    set_vector(state, initial, sweep->batch * sweep->first.size);
}

static void clear_empty_sequences(const struct sweep *sweep)
{
    int64_t size = sweep->first.size;
    for (int64_t i = 0; i < sweep->call->inputs[RECURRENCE_LENGTHS].shape[0]; i++) {
        if (length_of(sweep->call, i) == 0) {
            set_vector(sweep->first.hidden + i * size, NULL, size);
            set_vector(sweep->first.memory + i * size, NULL, size);
        }
    }
}

static void for_each_cell(const struct sweep *sweep, cell_step *step)
{
    struct cell cell = sweep->first;
    for (int64_t i = 0; i < sweep->batch; i++) {
        cell.input =
            (float *)sweep->product.residual.data + i * sweep->product.residual.row_stride + sweep->product.n;
        if (sweep->step < length_of(sweep->call, i))
            step(&cell);
        cell.gates += sweep->width;
        cell.hidden += cell.size;
        cell.memory += cell.size;
    }
}

static void multiply_candidate(const struct sweep *sweep)
{
    struct matmul product = sweep->product;
    product.n = sweep->first.size;
    if (!sweep->first.recurrence->linear_before_reset)
        product.a.data = sweep->first.memory;
    product.packed = part_of(&sweep->call->inputs[RECURRENCE_CANDIDATE_WEIGHTS], sweep->direction);
    product.c.data = (float *)product.c.data + sweep->product.n;
    product.residual.data = NULL;
    product.epilogue.bias = optional_part(&sweep->call->inputs[RECURRENCE_EXTRA], sweep->direction);
    matmul_run(&sweep->machine, &product);
}

static float *input_share(const struct sweep *sweep, int64_t sequence)
{
    const ingot_tensor *gates = &sweep->call->inputs[RECURRENCE_GATES];
    float *shares = part_of(gates, time_of(sweep, sequence));
    return shares + (sequence * gates->shape[2] + sweep->direction) * sweep->width;
}

// Sequences of different lengths that run backwards are at different times, so their shares are gathered.
static void find_input_shares(struct sweep *sweep)
{
    if (!sweep->backwards || !sweep->call->inputs[RECURRENCE_LENGTHS].shape[0]) {
        sweep->product.residual.data = input_share(sweep, 0);
        return;
    }
    float *gathered = sweep->first.gates + sweep->batch * (sweep->width + sweep->first.size);
    for (int64_t i = 0; i < sweep->batch; i++)
        set_vector(gathered + i * sweep->width, input_share(sweep, i), sweep->width);
    sweep->product.residual.data = gathered;
    sweep->product.residual.row_stride = sweep->width;
}

static void take_step(struct sweep *sweep, const struct state_product *multiplier)
{
    const struct builtin_call *call = sweep->call;
    enum cell_kind kind = sweep->first.recurrence->kind;
    find_input_shares(sweep);
    multiplier->run(sweep);
    if (kind == CELL_GRU) {
        for_each_cell(sweep, sweep->steps->reset_gru);
        multiply_candidate(sweep);
    }
    for_each_cell(sweep, sweep->steps->finish[kind]);
    int64_t size = sweep->first.size;
    for (int64_t i = 0; call->outputs[0].shape[0] && i < sweep->batch; i++) {
        float *states = part_of(&call->outputs[0], time_of(sweep, i));
        set_vector(states + (sweep->direction * sweep->batch + i) * size,
                   sweep->step < length_of(call, i) ? sweep->first.hidden + i * size : NULL, size);
    }
}

static struct sweep start_sweep(const struct layer *layer, int64_t direction)
{
    const struct builtin_call *call = layer->call;
    const struct recurrence *recurrence = call->parameters;
    const int64_t *shape = call->inputs[RECURRENCE_GATES].shape;
    char *scratch = layer->scratch + direction * layer->sweep_bytes;
    float *gates = (float *)(scratch + layer->product_bytes);
    bool is_lstm = recurrence->kind == CELL_LSTM;
    struct sweep sweep = {
        .call = call,
        .steps = BUILD_FOR(cell_steps, call->target->isa),
        .machine = {call->target, layer->pool, scratch},
        .direction = direction,
        .backwards = direction == 1 || recurrence->reverse,
        .batch = shape[1],
        .width = shape[3],
        .first = {.recurrence = recurrence,
                  .activations = recurrence->activations[direction],
                  .size = call->outputs[1].shape[2],
                  .gates = gates,
                  .hidden = part_of(&call->outputs[1], direction),
                  .memory = is_lstm ? part_of(&call->outputs[2], direction) : gates + shape[1] * shape[3],
                  .peepholes = is_lstm ? optional_part(&call->inputs[RECURRENCE_EXTRA], direction) : NULL},
        .product = product_of(call, direction),
    };
    sweep.product.c.data = gates;
    start_state(&sweep, RECURRENCE_HIDDEN, sweep.first.hidden);
    start_state(&sweep, RECURRENCE_MEMORY, sweep.first.memory);
    return sweep;
}

static void run_direction(void *argument, int64_t direction, int thread)
{
    (void)thread;
    const struct layer *layer = argument;
    struct sweep sweep = start_sweep(layer, direction);
    int64_t steps = sweep.call->inputs[RECURRENCE_GATES].shape[0];
    for (; sweep.step < steps && !is_cancelled(MUCH_WORK); sweep.step++)
        take_step(&sweep, layer->multiplier);
    clear_empty_sequences(&sweep);
}

// ---- The layer ----

bool run_sweeps(const struct builtin_call *call, const struct state_product *multiplier, struct error *error)
{
    const int64_t *shape = call->inputs[RECURRENCE_GATES].shape;
    for (int64_t i = 0; i < shape[1]; i++)
        if (length_of(call, i) < 0 || length_of(call, i) > shape[0])
            return fail(error, INGOT_BAD_INPUT,
                        "a sequence length of %" PRId64 " is out of range for %" PRId64 " steps",
                        length_of(call, i), shape[0]);
    if (shape[1] == 0)
        return true;
    // Directions run side by side unless one step can use more threads than that.
    struct pool *pool = call->pool;
    double step_work = (double)shape[1] * (double)shape[3] * (double)call->outputs[1].shape[2];
    bool side_by_side = shape[2] == 2 && threads_for(pool, step_work) <= 2 &&
                        threads_for(pool, 2 * step_work * (double)shape[0]) > 1;
    // A direction's scratch holds the product's own, the gates, a GRU's memory and the gathered input.
    struct layer layer = {.call = call, .multiplier = multiplier, .pool = side_by_side ? NULL : pool};
    struct matmul product = product_of(call, 0);
    layer.product_bytes = round_up((int64_t)multiplier->scratch_bytes(call, &product), LINE_BYTES);
    int64_t floats = shape[1] * (2 * shape[3] + product.k);
    layer.sweep_bytes = layer.product_bytes + round_up(floats * (int64_t)sizeof(float), LINE_BYTES);
    layer.scratch = builtin_scratch(call, (size_t)(shape[2] * layer.sweep_bytes), error);
    if (!layer.scratch)
        return false;
    spread(pool, side_by_side ? 2 : 1, shape[2], run_direction, &layer);
    return true;
}

// ---- With float32 weights ----

static size_t product_bytes(const struct builtin_call *call, const struct matmul *product)
{
    return matmul_scratch_bytes(call->target, product, pool_threads(call->pool));
}

static void multiply(const struct sweep *sweep)
{
    matmul_run(&sweep->machine, &sweep->product);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    return run_sweeps(call, &(struct state_product){product_bytes, multiply}, error);
}

const struct builtin_kernel recurrence_kernel = {"recurrence", run, FOLD_IF_SMALL};
