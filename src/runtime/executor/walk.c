// The walk over a program's steps.
#include <inttypes.h>

#include "runtime/executor/red_zones.h"
#include "runtime/executor/state.h"
#include "trace/trace.h"

bool blame(const struct executor *executor, int source, struct error *error)
{
    if (source == NONE || error->image) // the caller knows the image, but not the node that reads it
        return false;
    const struct source *node = &executor->program->sources[source];
    return error_context(error, "node '%s' (%s)", node->name, node->op);
}

struct run {
    struct executor *executor;
    output_provider *provide;
    void *argument;
    struct error *error;
};

static bool give_memory(const struct run *run, int index)
{
    struct executor *executor = run->executor;
    const struct buffer *buffer = &executor->program->buffers[index];
    size_t bytes = 0;
    if (buffer->placement != ON_HOST && buffer->kind != BUFFER_OUTPUT)
        return executor->offload->give_memory(executor, index, run->error);
    if (buffer->kind == BUFFER_WORKSPACE)
        return true;
    if (!buffer_bytes(buffer, executor->dims, &bytes, run->error))
        return false;
    if (buffer->kind == BUFFER_LATE) {
        struct region *slot = &executor->late_slots[buffer->index];
        bool reserved = region_reserve(executor->quota, slot, bytes, "a tensor", run->error);
        executor->addresses[index] = slot->data;
        return reserved;
    }
    const struct program_port *output = &executor->program->outputs[buffer->index];
    ingot_tensor tensor = {output->port.type, output->port.rank, executor->call_shapes, NULL};
    for (int i = 0; i < tensor.rank; i++)
        executor->call_shapes[i] = executor->dims[output->dims[i]];
    bool provided = shape_is_possible(&tensor, run->error) &&
                    run->provide(run->argument, buffer->index, &tensor, run->error);
    if (provided)
        executor_locate(executor, index, tensor.data);
    return provided;
}

static bool run_bind(struct executor *executor, const struct step *step, struct error *error)
{
    const struct bind_step *bind = &step->bind;
    const int64_t *values = executor_address(executor, bind->values);
    for (int i = 0; i < bind->symbol_count; i++) {
        if (values[i] < bind->least) {
            fail(error, INGOT_BAD_INPUT, "expected a number of at least %" PRId64 ", got %" PRId64,
                 bind->least, values[i]);
            return blame(executor, step->source, error);
        }
        executor->symbols[bind->first_symbol + i] = values[i];
    }
    return true;
}

static bool run_step(struct executor *executor, const struct step *step, struct error *error)
{
    switch (step->kind) {
    case STEP_NESTS:
        return run_nests(executor, step, error);
    case STEP_CHAIN:
        return (step->chain.links->kind == STEP_CONV ? run_bands : run_chain)(executor, step, error);
    case STEP_BUILTIN:
        return run_builtin(executor, step, error);
    case STEP_BIND:
        return run_bind(executor, step, error);
    case STEP_IF:
        return run_if(executor, step, error);
    case STEP_LOOP:
        return run_loop(executor, step, error);
    case STEP_RESULTS:
        return place_results(executor, step, error);
    case STEP_CHECK:
        return check_passes(executor, &step->check, error);
    default:
        return run_heavy(executor, step, error);
    }
}

static int64_t work_of(const struct executor *executor, const struct step *step)
{
    return step->kernel == NONE ? 0 : max_int(executor->dims[step->flops], executor->dims[step->bytes]);
}

static bool run_on_host(struct executor *executor, const struct step *step, struct error *error)
{
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    if (!run_step(executor, step, error))
        return false;
    if (span.begin && step->kernel != NONE)
        trace_end_kernel(span, &executor->program->kernels->kernels[step->kernel],
                         executor->dims[step->flops], executor->dims[step->bytes]);
    return true;
}

// A product of so few rows waits for its weights, and the threads divide its columns.
static bool streams_weights(const struct executor *executor, const struct step *step)
{
    enum { LEAST_BYTES = 64 << 10, MOST_FLOPS_PER_BYTE = 24 };
    return step->kind == STEP_MATMUL && step->heavy.packed_bytes >= LEAST_BYTES &&
           executor->dims[step->flops] <= MOST_FLOPS_PER_BYTE * step->heavy.packed_bytes;
}

// Tells the pool of the first streamed weights from this step on, and returns the step after theirs. That
// keeps the memory busy during the small kernels and the barriers between a decoder's products.
static const struct step *expect_weights(const struct executor *executor, const struct step *step)
{
    const struct step *end = executor->program->steps + executor->program->step_count;
    while (step < end && !streams_weights(executor, step))
        step++;
    if (step == end)
        return end;
    pool_expect(executor->pool, step->heavy.packed, (size_t)step->heavy.packed_bytes);
    return step + 1;
}

bool executor_run_steps(struct executor *executor, output_provider *provide, void *argument,
                        struct error *error)
{
    const struct program *program = executor->program;
    const struct run run = {executor, provide, argument, error};
    if (!executor->prepared && !executor_prepare(executor, error))
        return false;
    int evaluated = 0;
    const struct step *unannounced = program->steps;
    for (int i = 0; i < POOL_EXPECTED && executor->threads > 1; i++)
        unannounced = expect_weights(executor, unannounced);
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        mark_live_buffers(executor, step);
        if (executor->threads > 1 && streams_weights(executor, step))
            unannounced = expect_weights(executor, unannounced);
        if (step->dims_end > evaluated && !evaluate_dims(executor, evaluated, step->dims_end, true, error))
            return blame(executor, step->source, error);
        evaluated = step->dims_end;
        for (int i = 0; i < step->born_count; i++)
            if (!give_memory(&run, step->born[i]))
                return is_about_memory(error) && blame(executor, step->source, error);
        bool done = step->placement == ON_HOST ? run_on_host(executor, step, error)
                                               : executor->offload->run_step(executor, step, error);
        if (!done || !may_go_on(executor, work_of(executor, step), error))
            return false;
    }
    return true;
}

bool executor_run(struct executor *executor, output_provider *provide, void *argument, struct error *error)
{
    executor->token = current_cancel_token();
    return executor_run_steps(executor, provide, argument, error);
}
