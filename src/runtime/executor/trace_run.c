// Records a run as an event, with the tensors that are alive where its workspace is fullest.
#include "runtime/executor/state.h"
#include "trace/trace.h"

static int64_t intermediate_bytes(const struct executor *executor, int index)
{
    const struct buffer *buffer = &executor->program->buffers[index];
    if (buffer->kind != BUFFER_WORKSPACE && buffer->kind != BUFFER_LATE)
        return 0;
    return executor->dims[buffer->count] * buffer->element_bytes;
}

// Returns the step, or NONE if no kernel holds an intermediate tensor.
static int find_peak(const struct executor *executor, int64_t *peak_bytes)
{
    const struct program *program = executor->program;
    int peak = NONE;
    int64_t alive = 0;
    for (int place = 0; place < program->step_count; place++) {
        const struct step *step = &program->steps[place];
        for (int i = 0; i < step->born_count; i++)
            alive += intermediate_bytes(executor, step->born[i]);
        if (alive > *peak_bytes && step->kernel != NONE) {
            *peak_bytes = alive;
            peak = place;
        }
        for (int i = 0; i < step->dying_count; i++)
            alive -= intermediate_bytes(executor, step->dying[i]);
    }
    return peak;
}

static void keep_if_large(struct trace_memory *memory, struct trace_tensor tensor)
{
    int place = (int)min_int(memory->alive_count++, MOST_LISTED_TENSORS);
    for (; place > 0 && memory->largest[place - 1].bytes < tensor.bytes; place--)
        if (place < MOST_LISTED_TENSORS)
            memory->largest[place] = memory->largest[place - 1];
    if (place < MOST_LISTED_TENSORS)
        memory->largest[place] = tensor;
}

// A stream copies a cache too when it outgrows its room, but then leaves some to spare.
static bool copies_caches(const struct executor *executor)
{
    const struct program *program = executor->program;
    for (const struct program_port *port = program->outputs; port < program->outputs + program->output_count;
         port++)
        if (port->is_in_place && (port->room_axis == NONE || !executor->symbols[port->spare]) &&
            executor->addresses[port->buffer] != executor->addresses[program->inputs[port->past].buffer])
            return true;
    return false;
}

void executor_trace_run(const struct executor *executor, ingot_span span)
{
    const struct program *program = executor->program;
    struct trace_memory memory = {.workspace_bytes = (int64_t)executor_workspace_bytes(executor)};
    int peak = find_peak(executor, &memory.peak_bytes);
    if (peak == NONE) {
        trace_add_run(span, NULL);
        return;
    }
    memory.peak_kernel = &program->kernels->kernels[program->steps[peak].kernel];
    memory.weight_bytes = program->kernels->weight_bytes;
    memory.copies_caches = copies_caches(executor);
    for (int i = 0; i < program->buffer_count; i++) {
        const struct buffer *buffer = &program->buffers[i];
        if (buffer->profile_name && buffer->first_step <= peak && peak <= buffer->last_step)
            keep_if_large(&memory,
                          (struct trace_tensor){buffer->profile_name, intermediate_bytes(executor, i)});
    }
    trace_add_run(span, &memory);
}
