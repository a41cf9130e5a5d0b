// Brings inputs and outputs that are on a GPU through a run.
#include "model/device_io.h"

#include <stdlib.h>

#include "gpu/offload/dlpack.h"
#include "runtime/tensor_checks.h"

bool device_io_start(ingot_context *context, struct error *error)
{
    if (context->device_io)
        return true;
    size_t inputs = (size_t)context->base.ports.input_count,
           outputs = (size_t)context->base.ports.output_count;
    struct device_io *io = calloc(1, sizeof *io + outputs * sizeof io->given[0]);
    struct device_tensor *all = calloc(1 + 2 * inputs + 2 * outputs, sizeof *all);
    if (!io || !all) {
        free(io);
        free(all);
        return fail_no_memory(error);
    }
    *io = (struct device_io){NULL, all, all + inputs, all + 2 * inputs, all + 2 * inputs + outputs, NULL};
    context->device_io = io;
    return true;
}

void device_io_free(ingot_context *context)
{
    struct device_io *io = context->device_io;
    if (!io)
        return;
    for (int i = 0; i < context->base.ports.output_count; i++) {
        device_tensor_clear(&io->outputs[i]);
        device_tensor_clear(&io->states[i]);
    }
    free(io->fed);
    free(io);
}

void device_io_reset(ingot_context *context)
{
    struct device_io *io = context->device_io;
    if (!io)
        return;
    io->keeper = NULL;
    for (int i = 0; i < context->base.ports.input_count; i++)
        device_tensor_clear(&io->fed[i]);
    for (int i = 0; i < context->base.ports.output_count; i++) {
        if (io->outputs[i].callers) {
            device_tensor_clear(&io->outputs[i]);
            context->base.outputs[i].is_ready = false;
        }
    }
}

// CUDA's handles are addresses, and OpenCL's are not.
static bool overlap(const struct device_tensor *a, const struct device_tensor *b)
{
    if (a == b || !b->callers || a->device != b->device || !a->capacity || !b->capacity)
        return false;
    if (a->device->kind != DEVICE_CUDA && a->address.memory != b->address.memory)
        return false;
    uintptr_t first = (uintptr_t)a->address.memory + (uintptr_t)a->address.offset;
    uintptr_t second = (uintptr_t)b->address.memory + (uintptr_t)b->address.offset;
    return first < second + b->capacity && second < first + a->capacity;
}

// The first of the caller's outputs that it overlaps, or NONE.
static int find_overlap(const ingot_context *context, const struct device_tensor *tensor)
{
    for (int i = 0; i < context->base.ports.output_count; i++)
        if (overlap(tensor, &context->device_io->outputs[i]))
            return i;
    return NONE;
}

static bool stands_alone(const ingot_context *context, int output, struct error *error)
{
    const ingot_port *ports = context->base.ports.outputs;
    int other = find_overlap(context, &context->device_io->outputs[output]);
    return other == NONE || fail_overlap(error, ports[output].name, ports[other].name);
}

bool device_io_begin(ingot_context *context, struct error *error)
{
    const struct device_io *io = context->device_io;
    int inputs = context->base.ports.input_count;
    const struct device *waited = NULL;
    for (int i = 0; io && i < inputs + context->base.ports.output_count; i++) {
        const struct device_tensor *given = i < inputs ? &io->fed[i] : &io->outputs[i - inputs];
        if (!given->callers || !given->device)
            continue;
        // A second try keeps what the first has fetched, which an output may since have written over.
        if (i < inputs && !context->base.is_short_of_memory)
            context->base.feeds[i].data = NULL;
        if ((i >= inputs && !stands_alone(context, i - inputs, error)) ||
            (given->device != waited && !dlpack_await_producers(given->device, error)))
            return false;
        waited = given->device;
    }
    return true;
}

static bool fetch(ingot_context *context, int input, struct error *error)
{
    const struct device_tensor *fed = &context->device_io->fed[input];
    ingot_tensor *tensor = &context->base.feeds[input];
    if (!fed->device || tensor->data)
        return true;
    tensor->data = heap_alloc(&context->base.copies, fed->capacity, error);
    return tensor->data && device_tensor_read(fed, tensor->data, fed->capacity, error);
}

bool device_io_fetch_all(ingot_context *context, struct error *error)
{
    for (int i = 0; context->device_io && i < context->base.ports.input_count; i++)
        if (!fetch(context, i, error))
            return false;
    return true;
}

bool device_io_bind(ingot_context *context, const struct variant *variant, struct device_group *group,
                    struct error *error)
{
    const struct program *program = variant->compiled.program;
    struct device_io *io = context->device_io;
    if (!io)
        return true;
    for (int i = 0; i < program->input_count; i++) {
        const struct device_tensor *fed = &io->fed[variant->input_indices[i]];
        bool in_place = fed->device && group && device_group_reads_in_place(group, i, fed->device) &&
                        find_overlap(context, fed) == NONE;
        io->inputs[i] = in_place ? *fed : (struct device_tensor){0};
        if (!in_place && !fetch(context, variant->input_indices[i], error))
            return false;
    }
    for (int i = 0; i < program->output_count; i++) {
        struct device_tensor *output = &io->outputs[i];
        bool is_kept = !context->base.outputs[i].is_callers &&
                       program->outputs[i].kind == INGOT_KIND_TENSOR &&
                       dlpack_has_type(program->outputs[i].port.type);
        const struct device *keeper = is_kept ? io->keeper : NULL;
        if (!output->callers && !context->base.outputs[i].state && output->device != keeper) {
            device_tensor_clear(output);
            output->device = keeper;
        }
        output->written = false;
        output->past = NULL;
    }
    if (group)
        device_group_set_device_tensors(group, io->inputs, io->outputs);
    return true;
}

bool device_io_deliver(ingot_context *context, struct error *error)
{
    struct device_io *io = context->device_io;
    for (int i = 0; io && i < context->base.ports.output_count; i++) {
        struct device_tensor *output = &io->outputs[i];
        const ingot_tensor *result = &context->base.outputs[i].tensor;
        if (!output->device || context->base.outputs[i].state)
            continue;
        if (output->callers &&
            !output_fits(context->base.ports.outputs[i].name, &io->given[i].tensor, result, error))
            return false;
        size_t bytes = tensor_bytes(result);
        if (!output->written && !((output->callers || device_tensor_reserve(output, bytes, error)) &&
                                  device_tensor_write(output, result->data, bytes, error)))
            return false;
    }
    return true;
}
