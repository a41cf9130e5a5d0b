// Steps through a recurrent layer: a tuned product with the hidden state, then each sequence's gates.
#include "runtime/library/recurrence.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cpu/spread.h"
#include "runtime/library/rows.h"

// ---- Weights ----

int64_t packed_recurrence_floats(const struct target *target, int64_t hidden, int64_t columns)
{
    return round_up((int64_t)matmul_packed_bytes(target, hidden, columns), LINE_BYTES) /
           (int64_t)sizeof(float);
}

// The part of a tensor at a place on its first axis.
static float *part_of(const ingot_tensor *tensor, int64_t place)
{
    return (float *)tensor->data + place * count_between(tensor, 1, tensor->rank);
}

// NULL if it is empty.
static float *optional_part(const ingot_tensor *tensor, int64_t place)
{
    return count_of(tensor) ? part_of(tensor, place) : NULL;
}

static bool pack(const struct library_call *call, struct error *error)
{
    (void)error;
    const ingot_tensor *weights = &call->inputs[0];
    for (int64_t i = 0; i < weights->shape[0]; i++)
        matmul_pack(call->machine.target, call->machine.pool, weights->shape[2], weights->shape[1],
                    part_of(weights, i), 1, weights->shape[2], NULL, part_of(&call->outputs[0], i));
    return true;
}

const struct library_kernel pack_recurrence_kernel = {.name = "pack_recurrence", .run = pack};

// ---- One direction ----

struct sweep {
    const struct library_call *call;
    const struct cell_steps *steps;
    struct machine machine;
    int64_t direction, batch, width; // of a sequence's gates
    struct cell first;               // of the batch
    struct matmul product;           // of the hidden state and the weights
};

static const struct cell_steps *steps_for(const struct target *target)
{
    return BUILD_FOR(cell_steps, target->isa);
}

static struct matmul product_of(const struct library_call *call, int64_t direction)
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

static int64_t product_bytes(const struct library_call *call)
{
    struct matmul product = product_of(call, 0);
    size_t bytes = matmul_scratch_bytes(call->machine.target, &product, pool_threads(call->machine.pool));
    return round_up((int64_t)bytes, LINE_BYTES);
}

// The product's own, the gates, and a GRU's memory.
static int64_t sweep_bytes(const struct library_call *call)
{
    const int64_t *gates = call->inputs[RECURRENCE_GATES].shape;
    int64_t floats = gates[1] * (gates[3] + call->outputs[1].shape[2]);
    return product_bytes(call) + round_up(floats * (int64_t)sizeof(float), LINE_BYTES);
}

static int64_t length_of(const struct library_call *call, int64_t sequence)
{
    const ingot_tensor *lengths = &call->inputs[RECURRENCE_LENGTHS];
    return lengths->shape[0] ? ((const int64_t *)lengths->data)[sequence]
                             : call->inputs[RECURRENCE_GATES].shape[0];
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
    const struct library_call *call = sweep->call;
    const float *initial = optional_part(&call->inputs[which], sweep->direction);
    int64_t size = sweep->first.size;
    for (int64_t i = 0; i < sweep->batch; i++) {
        bool is_void = call->inputs[RECURRENCE_LENGTHS].shape[0] && length_of(call, i) == 0;
        set_vector(state + i * size, initial && !is_void ? initial + i * size : NULL, size);
    }
}

static void for_each_cell(const struct sweep *sweep, int64_t time, cell_step *step)
{
    struct cell cell = sweep->first;
    for (int64_t i = 0; i < sweep->batch; i++) {
        cell.input = sweep->product.residual.data + i * sweep->product.residual.row_stride + sweep->product.n;
        if (time < length_of(sweep->call, i))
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
    product.c.data += sweep->product.n;
    product.residual.data = NULL;
    product.epilogue.bias = optional_part(&sweep->call->inputs[RECURRENCE_EXTRA], sweep->direction);
    matmul_run(&sweep->machine, &product);
}

static void take_step(struct sweep *sweep, int64_t time)
{
    const struct library_call *call = sweep->call;
    enum cell_kind kind = sweep->first.recurrence->kind;
    sweep->product.residual.data =
        part_of(&call->inputs[RECURRENCE_GATES], time) + sweep->direction * sweep->width;
    matmul_run(&sweep->machine, &sweep->product);
    if (kind == CELL_GRU) {
        for_each_cell(sweep, time, sweep->steps->reset_gru);
        multiply_candidate(sweep);
    }
    for_each_cell(sweep, time, sweep->steps->finish[kind]);
    float *states = optional_part(&call->outputs[0], time);
    int64_t size = sweep->first.size;
    for (int64_t i = 0; states && i < sweep->batch; i++)
        set_vector(states + (sweep->direction * sweep->batch + i) * size,
                   time < length_of(call, i) ? sweep->first.hidden + i * size : NULL, size);
}

static struct sweep start_sweep(const struct library_call *call, int64_t direction)
{
    const struct recurrence *recurrence = call->parameters;
    const int64_t *shape = call->inputs[RECURRENCE_GATES].shape;
    char *scratch = (char *)call->machine.scratch + direction * sweep_bytes(call);
    float *gates = (float *)(scratch + product_bytes(call));
    bool is_lstm = recurrence->kind == CELL_LSTM;
    struct sweep sweep = {
        .call = call,
        .steps = steps_for(call->machine.target),
        .machine = {call->machine.target, call->machine.pool, scratch},
        .direction = direction,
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
    struct sweep sweep = start_sweep(argument, direction);
    int64_t steps = sweep.call->inputs[RECURRENCE_GATES].shape[0];
    bool backwards = direction == 1 || sweep.first.recurrence->reverse;
    for (int64_t i = 0; i < steps && !is_cancelled_at(sweep.call, i, 8); i++)
        take_step(&sweep, backwards ? steps - 1 - i : i);
}

// ---- The layer ----

static size_t scratch_bytes(const struct library_call *call)
{
    return (size_t)(call->outputs[1].shape[0] * sweep_bytes(call));
}

static bool run(const struct library_call *call, struct error *error)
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
    struct pool *pool = call->machine.pool;
    double step_work = (double)shape[1] * (double)shape[3] * (double)call->outputs[1].shape[2];
    bool side_by_side = shape[2] == 2 && threads_for(pool, step_work) <= 2 &&
                        threads_for(pool, 2 * step_work * (double)shape[0]) > 1;
    struct library_call shared = *call;
    shared.machine.pool = side_by_side ? NULL : pool;
    spread(pool, side_by_side ? 2 : 1, shape[2], run_direction, &shared);
    return true;
}

const struct library_kernel recurrence_kernel = {
    .name = "recurrence", .scratch_bytes = scratch_bytes, .run = run};
