// Brings inputs and outputs that are on a GPU through a run.
#include "api/device_tensors.h"

#include <stdlib.h>

bool device_tensors_start(ingot_context *context, struct error *error)
{
    if (context->device_tensors)
        return true;
    size_t inputs = (size_t)context->model->feedable_count, outputs = (size_t)context->model->output_count;
    struct device_tensors *device_tensors = calloc(1, sizeof *device_tensors);
    struct device_tensor *all = calloc(1 + 2 * inputs + outputs, sizeof *all);
    struct room *rooms = calloc(1 + outputs, sizeof *rooms);
    if (!device_tensors || !all || !rooms) {
        free(device_tensors);
        free(all);
        free(rooms);
        return fail_no_memory(error);
    }
    *device_tensors = (struct device_tensors){NULL, all, all + inputs, all + 2 * inputs, rooms};
    context->device_tensors = device_tensors;
    return true;
}

void device_tensors_free(ingot_context *context)
{
    struct device_tensors *device_tensors = context->device_tensors;
    if (!device_tensors)
        return;
    for (int i = 0; i < context->model->output_count; i++)
        device_tensor_clear(&device_tensors->outputs[i]);
    free(device_tensors->fed);
    free(device_tensors->rooms);
    free(device_tensors);
}

void device_tensors_reset(ingot_context *context)
{
    struct device_tensors *device_tensors = context->device_tensors;
    if (!device_tensors)
        return;
    device_tensors->keeper = NULL;
    for (int i = 0; i < context->model->feedable_count; i++)
        device_tensor_clear(&device_tensors->fed[i]);
    for (int i = 0; i < context->model->output_count; i++) {
        if (device_tensors->outputs[i].callers) {
            device_tensor_clear(&device_tensors->outputs[i]);
            context->outlets[i].ready = false;
        }
    }
}

bool wait_for_others(const struct device *device, struct error *error)
{
    void *const legacy_stream = (void *)1; // CU_STREAM_LEGACY
    return device->kind != DEVICE_CUDA || device->calls->finish(device, legacy_stream, error);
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

static bool stands_alone(const ingot_context *context, int index, struct error *error)
{
    const ingot_model *model = context->model;
    const struct device_tensors *device_tensors = context->device_tensors;
    const char *other = NULL;
    for (int i = 0; i < model->feedable_count; i++)
        other =
            overlap(&device_tensors->outputs[index], &device_tensors->fed[i]) ? model->inputs[i].name : other;
    for (int i = 0; i < model->output_count; i++)
        other = overlap(&device_tensors->outputs[index], &device_tensors->outputs[i]) ? model->outputs[i].name
                                                                                      : other;
    return !other || fail_overlap(error, model->outputs[index].name, other);
}

bool device_tensors_begin(ingot_context *context, struct error *error)
{
    const ingot_model *model = context->model;
    const struct device_tensors *device_tensors = context->device_tensors;
    const struct device *waited = NULL;
    for (int i = 0; device_tensors && i < model->feedable_count + model->output_count; i++) {
        bool is_input = i < model->feedable_count;
        const struct device_tensor *given =
            is_input ? &device_tensors->fed[i] : &device_tensors->outputs[i - model->feedable_count];
        if (!given->callers || !given->device)
            continue;
        if (is_input) {
            context->feeds[i].data = NULL;
            context->holders[i].bytes = 0;
        }
        if ((!is_input && !stands_alone(context, i - model->feedable_count, error)) ||
            (given->device != waited && !wait_for_others(given->device, error)))
            return false;
        waited = given->device;
    }
    return true;
}

static bool fetch(ingot_context *context, int input, struct error *error)
{
    const struct device_tensor *fed = &context->device_tensors->fed[input];
    struct holder *holder = &context->holders[input];
    if (!fed->device || context->feeds[input].data)
        return true;
    if (!holder_reserve(context, holder, fed->capacity, "a copy of an input", error) ||
        !device_tensor_read(fed, holder->memory, fed->capacity, error))
        return false;
    holder->bytes = fed->capacity;
    context->feeds[input].data = holder->memory;
    return true;
}

bool device_tensors_fetch_all(ingot_context *context, struct error *error)
{
    for (int i = 0; context->device_tensors && i < context->model->feedable_count; i++)
        if (!fetch(context, i, error))
            return false;
    return true;
}

bool device_tensors_bind(ingot_context *context, const struct variant *variant, struct device_group *group,
                         struct error *error)
{
    const struct program *program = variant->compiled.program;
    struct device_tensors *device_tensors = context->device_tensors;
    if (!device_tensors)
        return true;
    for (int i = 0; i < program->input_count; i++) {
        const struct device_tensor *fed = &device_tensors->fed[variant->input_indices[i]];
        bool in_place = fed->device && group && device_group_reads_in_place(group, i, fed->device);
        device_tensors->inputs[i] = in_place ? *fed : (struct device_tensor){0};
        if (!in_place && !fetch(context, variant->input_indices[i], error))
            return false;
    }
    for (int i = 0; i < program->output_count; i++) {
        struct device_tensor *output = &device_tensors->outputs[i];
        bool is_kept = !context->outlets[i].callers && program->outputs[i].kind == INGOT_KIND_TENSOR &&
                       dlpack_has_type(program->outputs[i].port.type);
        const struct device *keeper = is_kept ? device_tensors->keeper : NULL;
        if (!output->callers && output->device != keeper) {
            device_tensor_clear(output);
            output->device = keeper;
        }
        output->written = false;
    }
    if (group)
        device_group_set_device_tensors(group, device_tensors->inputs, device_tensors->outputs);
    return true;
}

bool device_tensors_deliver(ingot_context *context, struct error *error)
{
    for (int i = 0; context->device_tensors && i < context->model->output_count; i++) {
        struct device_tensor *output = &context->device_tensors->outputs[i];
        const ingot_tensor *result = &context->outlets[i].tensor;
        if (!output->device)
            continue;
        if (output->callers &&
            !output_fits(context, i, &context->device_tensors->rooms[i].tensor, result, error))
            return false;
        int64_t count = 0;
        count_elements(result->rank, result->shape, &count);
        size_t bytes = (size_t)count * type_size(result->type);
        if (!output->written && !((output->callers || device_tensor_reserve(output, bytes, error)) &&
                                  device_tensor_write(output, result->data, bytes, error)))
            return false;
    }
    return true;
}
