// Checks what is fed against what a program expects, and gives its symbols their values.
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "runtime/executor/state.h"

const char *format_port_shape(char buffer[SHAPE_TEXT_BYTES], const ingot_port *port)
{
    if (port->rank < 0)
        return "of any shape";
    size_t length = (size_t)snprintf(buffer, SHAPE_TEXT_BYTES, "[");
    for (int i = 0; i < port->rank && length < SHAPE_TEXT_BYTES; i++) {
        const char *separator = i ? ", " : "";
        size_t room = SHAPE_TEXT_BYTES - length;
        if (port->dim_names[i])
            length += (size_t)snprintf(buffer + length, room, "%s%s", separator, port->dim_names[i]);
        else
            length += (size_t)snprintf(buffer + length, room, "%s%" PRId64, separator, port->shape[i]);
    }
    if (length < SHAPE_TEXT_BYTES)
        snprintf(buffer + length, SHAPE_TEXT_BYTES - length, "]");
    return buffer;
}

bool port_accepts(const ingot_port *port, const ingot_tensor *tensor, struct error *error)
{
    if (tensor->type != port->type)
        return fail(error, INGOT_CODE_WRONG_TYPE, "input '%s': expected type %s, got %s", port->name,
                    type_name(port->type), type_name(tensor->type));
    bool fits = port->rank < 0 || port->rank == tensor->rank;
    for (int i = 0; i < port->rank && fits; i++)
        fits = port->shape[i] < 0 || port->shape[i] == tensor->shape[i];
    if (fits)
        return true;
    char expected[SHAPE_TEXT_BYTES];
    char got[SHAPE_TEXT_BYTES];
    return fail(error, INGOT_CODE_WRONG_SHAPE, "input '%s': expected shape %s, got %s", port->name,
                format_port_shape(expected, port), format_sizes(got, tensor->rank, tensor->shape));
}

static bool fail_difference(const struct executor *executor, int input, int axis, struct error *error)
{
    const struct program *program = executor->program;
    const ingot_port *port = &program->inputs[input].port;
    int64_t symbol = program->dims[program->inputs[input].dims[axis]].value;
    char expected[SHAPE_TEXT_BYTES];
    char got[SHAPE_TEXT_BYTES];
    return fail(error, INGOT_CODE_DIMS_DIFFER,
                "input '%s': expected shape %s with %s = %" PRId64 " as in input '%s', got %s", port->name,
                format_port_shape(expected, port), port->dim_names[axis], executor->symbols[symbol],
                program->inputs[executor->binders[symbol]].port.name,
                format_sizes(got, port->rank, executor->inputs[input].shape));
}

static void set_symbol(struct executor *executor, int64_t symbol, int64_t value)
{
    executor->prepared &= executor->symbols[symbol] == value;
    executor->symbols[symbol] = value;
}

void executor_set_room(struct executor *executor, int output, int64_t room, int64_t spare)
{
    set_symbol(executor, executor->program->outputs[output].past_room, room);
    set_symbol(executor, executor->program->outputs[output].spare, spare);
}

int64_t executor_room(const struct executor *executor, int output)
{
    return executor->dims[executor->program->outputs[output].room];
}

void executor_set_journal(struct executor *executor, struct journal *journal)
{
    executor->journal = journal;
}

bool executor_bind(struct executor *executor, const ingot_tensor *inputs, struct error *error)
{
    const struct program *program = executor->program;
    executor->inputs = inputs;
    heap_reset(executor->heap);
    for (int i = 0; i < program->input_count; i++)
        if (!port_accepts(&program->inputs[i].port, &inputs[i], error))
            return false;

    // Backwards, so that a symbol ends with the value of its first place, against which the others are
    // checked.
    for (int pass = 0; pass < 2; pass++) {
        for (int i = program->input_count - 1; i >= 0; i--) {
            executor->addresses[program->inputs[i].buffer] = inputs[i].data;
            for (int axis = inputs[i].rank - 1; axis >= 0; axis--) {
                const struct dim_entry *dim = &program->dims[program->inputs[i].dims[axis]];
                if (dim->op != DIM_SYMBOL)
                    continue;
                if (pass == 0) {
                    set_symbol(executor, dim->value, inputs[i].shape[axis]);
                    executor->binders[dim->value] = i;
                } else if (executor->symbols[dim->value] != inputs[i].shape[axis]) {
                    return fail_difference(executor, i, axis, error);
                }
            }
        }
    }
    for (int i = 0; i < program->output_count; i++) {
        const struct program_port *output = &program->outputs[i];
        if (output->room_axis != NONE)
            executor_set_room(executor, i, inputs[output->past].shape[output->room_axis], 0);
    }
    return true;
}
