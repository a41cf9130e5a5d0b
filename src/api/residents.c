// Brings inputs and outputs that are on a GPU through a run.
#include "api/residents.h"

#include <stdlib.h>

bool residents_start(ingot_context *context, struct error *error)
{
    if (context->residents)
        return true;
    size_t inlets = (size_t)context->model->inlet_count, outputs = (size_t)context->model->output_count;
    struct residents *residents = calloc(1, sizeof *residents);
    struct resident *all = calloc(1 + 2 * inlets + outputs, sizeof *all);
    struct room *rooms = calloc(1 + outputs, sizeof *rooms);
    if (!residents || !all || !rooms) {
        free(residents);
        free(all);
        free(rooms);
        return fail_no_memory(error);
    }
    *residents = (struct residents){NULL, all, all + inlets, all + 2 * inlets, rooms};
    context->residents = residents;
    return true;
}

void residents_free(ingot_context *context)
{
    struct residents *residents = context->residents;
    if (!residents)
        return;
    for (int i = 0; i < context->model->output_count; i++)
        resident_clear(&residents->outputs[i]);
    free(residents->fed);
    free(residents->rooms);
    free(residents);
}

void residents_reset(ingot_context *context)
{
    struct residents *residents = context->residents;
    if (!residents)
        return;
    residents->keeper = NULL;
    for (int i = 0; i < context->model->inlet_count; i++)
        resident_clear(&residents->fed[i]);
    for (int i = 0; i < context->model->output_count; i++) {
        if (residents->outputs[i].callers) {
            resident_clear(&residents->outputs[i]);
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
static bool overlap(const struct resident *a, const struct resident *b)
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
    const struct residents *residents = context->residents;
    const char *other = NULL;
    for (int i = 0; i < model->inlet_count; i++)
        other = overlap(&residents->outputs[index], &residents->fed[i]) ? model->inlets[i].port.name : other;
    for (int i = 0; i < model->output_count; i++)
        other = overlap(&residents->outputs[index], &residents->outputs[i]) ? model->outputs[i].name : other;
    return !other || fail_overlap(error, model->outputs[index].name, other);
}

bool residents_begin(ingot_context *context, struct error *error)
{
    const ingot_model *model = context->model;
    const struct residents *residents = context->residents;
    const struct device *waited = NULL;
    for (int i = 0; residents && i < model->inlet_count + model->output_count; i++) {
        bool is_input = i < model->inlet_count;
        const struct resident *given =
            is_input ? &residents->fed[i] : &residents->outputs[i - model->inlet_count];
        if (!given->callers || !given->device)
            continue;
        if (is_input) {
            context->feeds[i].data = NULL;
            context->holders[i].bytes = 0;
        }
        if ((!is_input && !stands_alone(context, i - model->inlet_count, error)) ||
            (given->device != waited && !wait_for_others(given->device, error)))
            return false;
        waited = given->device;
    }
    return true;
}

static bool fetch(ingot_context *context, int inlet, struct error *error)
{
    const struct resident *fed = &context->residents->fed[inlet];
    struct holder *holder = &context->holders[inlet];
    if (!fed->device || context->feeds[inlet].data)
        return true;
    if (!holder_reserve(context, holder, fed->capacity, "a copy of an input", error) ||
        !resident_read(fed, holder->memory, fed->capacity, error))
        return false;
    holder->bytes = fed->capacity;
    context->feeds[inlet].data = holder->memory;
    return true;
}

bool residents_fetch_all(ingot_context *context, struct error *error)
{
    for (int i = 0; context->residents && i < context->model->inlet_count; i++)
        if (!fetch(context, i, error))
            return false;
    return true;
}

bool residents_bind(ingot_context *context, const struct variant *variant, struct crew *crew,
                    struct error *error)
{
    const struct program *program = variant->compiled.program;
    struct residents *residents = context->residents;
    if (!residents)
        return true;
    for (int i = 0; i < program->input_count; i++) {
        const struct resident *fed = &residents->fed[variant->inlets[i]];
        bool in_place = fed->device && crew && crew_reads_in_place(crew, i, fed->device);
        residents->inputs[i] = in_place ? *fed : (struct resident){0};
        if (!in_place && !fetch(context, variant->inlets[i], error))
            return false;
    }
    for (int i = 0; i < program->output_count; i++) {
        struct resident *output = &residents->outputs[i];
        bool is_kept = !context->outlets[i].callers && program->outputs[i].kind == INGOT_KIND_TENSOR &&
                       dlpack_has_type(program->outputs[i].port.type);
        const struct device *keeper = is_kept ? residents->keeper : NULL;
        if (!output->callers && output->device != keeper) {
            resident_clear(output);
            output->device = keeper;
        }
        output->written = false;
    }
    if (crew)
        crew_set_residents(crew, residents->inputs, residents->outputs);
    return true;
}

bool residents_deliver(ingot_context *context, struct error *error)
{
    for (int i = 0; context->residents && i < context->model->output_count; i++) {
        struct resident *output = &context->residents->outputs[i];
        const ingot_tensor *result = &context->outlets[i].tensor;
        if (!output->device)
            continue;
        if (output->callers && !output_fits(context, i, &context->residents->rooms[i].tensor, result, error))
            return false;
        int64_t count = 0;
        count_elements(result->rank, result->shape, &count);
        size_t bytes = (size_t)count * type_size(result->type);
        if (!output->written && !((output->callers || resident_reserve(output, bytes, error)) &&
                                  resident_write(output, result->data, bytes, error)))
            return false;
    }
    return true;
}
