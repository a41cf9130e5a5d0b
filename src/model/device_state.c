// Feeds a state on a GPU to the next run where it lies, and takes the output's memory as the next state.
#include "model/device_state.h"

#include "runtime/tensor_checks.h"

static size_t bytes_with_room(const struct state_value *value)
{
    int64_t shape[MAX_RANK] = {0};
    ingot_tensor whole = with_shape_in(shape, &value->tensor);
    if (value->spare)
        shape[value->axis] += value->spare;
    return tensor_bytes(&whole);
}

static bool fetch(struct device_io *io, const struct state *state, struct error *error)
{
    struct device_tensor *present = &io->states[state->output];
    if (present->written &&
        !device_tensor_read(present, state->present.memory, bytes_with_room(&state->present), error))
        return false;
    present->written = false;
    return true;
}

bool device_states_fetch(ingot_context *context, struct error *error)
{
    const struct states *states = context->device_io ? context->base.states : NULL;
    for (int i = 0; states && i < states->count; i++)
        if (!fetch(context->device_io, &states->items[i], error))
            return false;
    return true;
}

// `input` is the program's.
static bool bind_state(ingot_context *context, const struct program *program, struct device_group *group,
                       const struct state *state, int input, struct error *error)
{
    struct device_io *io = context->device_io;
    const struct program_port *port = &program->outputs[state->output];
    struct device_tensor *present = &io->states[state->output], *next = &io->outputs[state->output];
    const struct device *writer = device_group_writer(group, state->output);
    if (next->device != writer)
        device_tensor_clear(next);
    bool is_updated = port->room_axis != NONE && port->past == input;
    next->device = writer;
    next->grows = !is_updated && state->present.axis != NONE;

    // The context takes away any room that the program cannot use, and does so on the host.
    bool keeps_room =
        is_updated && port->room_axis == state->present.axis && !context->base.is_short_of_memory;
    if (!present->written || !device_group_reads_in_place(group, input, present->device) ||
        (state->present.spare && !keeps_room))
        return fetch(io, state, error);
    io->inputs[input] = (struct device_tensor){present->device, present->address,
                                               .capacity = bytes_with_room(&state->present)};
    if (keeps_room && writer == present->device)
        next->past = &io->inputs[input];
    return true;
}

bool device_states_bind(ingot_context *context, const struct variant *variant, struct device_group *group,
                        struct error *error)
{
    const struct program *program = variant->compiled.program;
    context->device_io->unsettled = group;
    for (int i = 0; i < program->input_count; i++) {
        const struct state *state = context->base.inputs[variant->input_indices[i]].state;
        if (state && !bind_state(context, program, group, state, i, error))
            return false;
    }
    return true;
}

static void commit(struct device_io *io, const struct state *state)
{
    struct device_tensor *present = &io->states[state->output], *next = &io->outputs[state->output];
    if (next->written && next->past)
        return;
    struct device_tensor unused = *present;
    *present = *next;
    *next = unused;
    if (state->next.spare) // it is not copied again until it has outgrown that
        device_tensor_clear(next);
}

void device_states_settle(ingot_context *context, bool keeps)
{
    struct device_io *io = context->device_io;
    const struct states *states = context->base.states;
    if (!io || !io->unsettled)
        return;
    device_group_settle(io->unsettled, keeps);
    io->unsettled = NULL;
    for (int i = 0; keeps && i < states->count; i++)
        if (!state_is_left_as_it_is(states, &states->items[i]))
            commit(io, &states->items[i]);
}

void device_states_reset(ingot_context *context)
{
    struct device_io *io = context->device_io;
    for (int i = 0; io && i < context->base.ports.output_count; i++) {
        device_tensor_clear(&io->states[i]);
        if (context->base.outputs[i].state)
            device_tensor_clear(&io->outputs[i]);
    }
}
