// A run: picks the program that fits what was fed, and gives its outputs their memory.
#include <string.h>

#include "api/containers.h"
#include "api/context.h"
#include "api/opened_library.h"
#include "api/residents.h"
#include "api/status.h"
#include "trace/trace.h"

static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes &&
           (uintptr_t)b < (uintptr_t)a + a_bytes;
}

static const char *input_within(const ingot_context *context, const void *data, size_t bytes)
{
    for (int i = 0; i < context->model->inlet_count; i++)
        if (context->feeds[i].type && overlap(context->feeds[i].data, context->holders[i].bytes, data, bytes))
            return context->model->inlets[i].port.name;
    return NULL;
}

bool output_fits(const ingot_context *context, int index, const ingot_tensor *given,
                 const ingot_tensor *wanted, struct error *error)
{
    char expected[SHAPE_TEXT_BYTES];
    char got[SHAPE_TEXT_BYTES];
    if (given->type == wanted->type && given->rank == wanted->rank &&
        memcmp(given->shape, wanted->shape, (size_t)given->rank * sizeof *given->shape) == 0)
        return true;
    return fail(error, INGOT_BAD_INPUT, "output '%s': expected room for %s %s, got %s %s",
                context->model->outputs[index].name, type_name(wanted->type),
                format_sizes(expected, wanted->rank, wanted->shape), type_name(given->type),
                format_sizes(got, given->rank, given->shape));
}

static bool check_callers_output(const ingot_context *context, int index, const ingot_tensor *wanted,
                                 struct error *error)
{
    const struct outlet *outlet = &context->outlets[index];
    const ingot_tensor *given = &outlet->tensor;
    const char *name = context->model->outputs[index].name;
    if (!output_fits(context, index, given, wanted, error))
        return false;
    const char *other = input_within(context, given->data, outlet->holder.bytes);
    for (int i = 0; i < context->model->output_count && !other; i++)
        if (i != index && context->outlets[i].callers &&
            overlap(context->outlets[i].tensor.data, context->outlets[i].holder.bytes, given->data,
                    outlet->holder.bytes))
            other = context->model->outputs[i].name;
    return !other ||
           fail(error, INGOT_BAD_INPUT, "output '%s': its memory overlaps that of '%s'", name, other);
}

bool provide_output(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    ingot_context *context = argument;
    struct outlet *outlet = &context->outlets[index];
    bool exported = needs_export(&context->running->outputs[index]);
    if (outlet->callers && exported)
        return fail(error, INGOT_BAD_ARGUMENT,
                    "output '%s': only a tensor of numbers can be written into the caller's memory",
                    context->model->outputs[index].name);
    if (outlet->callers) {
        tensor->data = outlet->tensor.data;
        return check_callers_output(context, index, tensor, error);
    }
    size_t bytes = type_size(tensor->type);
    for (int i = 0; i < tensor->rank; i++) {
        outlet->holder.shape[i] = tensor->shape[i];
        bytes *= (size_t)tensor->shape[i];
    }
    const char *what = context->model->library ? NULL : "an output";
    if (!exported && !holder_reserve(context, &outlet->holder, bytes, what, error))
        return false;
    tensor->data = exported ? heap_alloc(&context->heap, bytes, error) : outlet->holder.memory;
    outlet->tensor = (ingot_tensor){tensor->type, tensor->rank, outlet->holder.shape, tensor->data};
    return tensor->data != NULL;
}

bool export_outputs(ingot_context *context, struct error *error)
{
    for (int i = 0; i < context->running->output_count; i++) {
        const struct program_port *port = &context->running->outputs[i];
        if (needs_export(port) &&
            !count_export(&context->supervisor.allowance, port, &context->outlets[i].tensor, error))
            return false;
    }
    bool done = true;
    for (int i = 0; i < context->running->output_count && done; i++) {
        struct outlet *outlet = &context->outlets[i];
        if (!needs_export(&context->running->outputs[i]))
            continue;
        ingot_tensor made = outlet->tensor;
        done = export_output(&context->running->outputs[i], &made, &outlet->tensor, outlet->holder.shape);
        outlet->retired = outlet->holder.memory;
        outlet->holder.memory = done ? outlet->tensor.data : NULL;
    }
    for (int i = 0; i < context->running->output_count; i++) {
        ingot_free(context->outlets[i].retired);
        context->outlets[i].retired = NULL;
    }
    return done || fail_no_memory(error);
}

// A decoder feeds its last outputs straight back in, and the run would write over them.
static bool is_in_an_outlet(const ingot_context *context, const void *data, size_t bytes)
{
    for (int i = 0; i < context->model->output_count; i++) {
        const void *memory = context->outlets[i].holder.memory;
        if (memory && overlap(memory, handover_capacity(memory), data, bytes))
            return true;
    }
    return false;
}

// Copies an input that is misaligned, or that the run would write over. A run that starts again may already
// have done so, and uses the same copy.
bool settle_input(ingot_context *context, struct holder *holder, ingot_tensor *input, struct error *error)
{
    bool is_copied = holder->copied_in == context->run_count;
    if (!is_copied && (!holder->bytes || ((uintptr_t)input->data % type_size(input->type) == 0 &&
                                          !is_in_an_outlet(context, input->data, holder->bytes))))
        return true;
    if (!holder_reserve(context, holder, holder->bytes, "a copy of an input", error))
        return false;
    input->data = is_copied ? holder->memory : memcpy(holder->memory, input->data, holder->bytes);
    holder->copied_in = context->run_count;
    return true;
}

static enum binding bind_inputs(ingot_context *context, const struct variant *variant, struct engine engine,
                                struct error *error)
{
    context->running = variant->compiled.program;
    heap_reset(&context->heap);
    if (!residents_bind(context, variant, engine.crew, error))
        return BINDING_REFUSED;
    for (int i = 0; i < variant->compiled.program->input_count; i++) {
        const ingot_port *port = &context->model->inlets[variant->inlets[i]].port;
        ingot_tensor *input = &context->inputs[i];
        struct holder *holder = &context->holders[variant->inlets[i]];
        *input = context->feeds[variant->inlets[i]];
        if (port->kind != INGOT_KIND_TENSOR && !container_to_boxes(&context->heap, port, input, input, error))
            return BINDING_REFUSED;
        if (!settle_input(context, holder, input, error))
            return BINDING_REFUSED;
    }
    return engine_bind(engine, context->inputs, error);
}

static bool switch_variant(ingot_context *context, bool separate_dims, struct error *error)
{
    ingot_model *model = context->model;
    if (!residents_fetch_all(context, error))
        return false;
    if (context->variant && variant_fits(model, context->variant, context->feeds, separate_dims))
        return true;
    struct variant *variant = variant_acquire(model, context->feeds, separate_dims, error);
    struct engine engine = {0};
    if (!variant || !engine_start(&engine, &variant->compiled, model->pool, &context->supervisor, error)) {
        variant_release(variant);
        return false;
    }
    engine_stop(context->special);
    variant_release(context->variant);
    context->special = engine;
    context->variant = variant;
    return true;
}

static enum binding run_once(ingot_context *context, bool special, bool separate_dims, struct error *error)
{
    if (special && !switch_variant(context, separate_dims, error))
        return BINDING_REFUSED;
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    struct engine engine = special ? context->special : context->main;
    enum binding binding =
        bind_inputs(context, special ? context->variant : context->model->main, engine, error);
    if (binding != BINDING_DONE)
        return binding;
    if (!engine_run(engine, provide_output, context, error) || !export_outputs(context, error) ||
        !residents_deliver(context, error))
        return BINDING_REFUSED;
    if (span.begin)
        engine_trace_run(engine, span);
    atomic_store_explicit(&context->model->workspace_bytes, engine_workspace_bytes(engine),
                          memory_order_relaxed);
    return BINDING_DONE;
}

static bool check_all_fed(const ingot_context *context, struct error *error)
{
    const ingot_model *model = context->model;
    for (int i = 0; i < model->input_count; i++) {
        char shape[SHAPE_TEXT_BYTES];
        const ingot_port *port = &model->inlets[i].port;
        if (!context->feeds[i].type)
            fail(error, INGOT_BAD_INPUT, "%s%sinput '%s' is missing: expected %s %s", error_message(error),
                 error->status ? "; " : "", port->name, type_name(port->type),
                 format_port_shape(shape, port));
    }
    return error->status == INGOT_OK;
}

static bool run(void *argument, struct error *error)
{
    ingot_context *context = argument;
    const ingot_model *model = context->model;
    for (int i = 0; i < model->input_count; i++)
        if (!context->feeds[i].type && model->inlets[i].port.kind & INGOT_KIND_OPTIONAL)
            context->feeds[i] = (ingot_tensor){.type = INGOT_NONE};
    if (!check_all_fed(context, error) || !residents_begin(context, error))
        return false;
    if (model->library)
        return residents_fetch_all(context, error) && run_opened_library(context, error) &&
               residents_deliver(context, error);
    bool special = !model->main;
    for (int i = model->input_count; i < model->inlet_count; i++)
        special |= context->feeds[i].type != INGOT_UNDEFINED;
    enum binding binding = run_once(context, special, false, error);
    if (binding != BINDING_DIMS_DIFFER)
        return binding == BINDING_DONE;

    // Exporters give one name to dims that need not be equal. If the model cannot run so, both facts are
    // told.
    struct error second = {0};
    bool done = run_once(context, true, true, &second) == BINDING_DONE;
    if (done)
        error_clear(error);
    else if (second.status == INGOT_CANCELLED || second.status == INGOT_LIMIT ||
             second.status == INGOT_NO_MEMORY)
        fail(error, second.status, "%s", error_message(&second));
    else
        fail(error, INGOT_BAD_INPUT, "%s; with these sizes, %s", error_message(error),
             error_message(&second));
    error_clear(&second);
    return done;
}

static void release_memory(void *argument)
{
    ingot_context *context = argument;
    heap_free(&context->heap);
    engine_release_memory(context->main);
    engine_release_memory(context->special);
}

ingot_status ingot_run(ingot_context *context)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    struct error error = {0};
    static const struct supervised work = {run, release_memory};
    context->run_count++;
    bool done = supervise(&context->supervisor, &work, context, &error);
    for (int i = 0; i < context->model->output_count; i++)
        context->outlets[i].ready = done;
    return done ? INGOT_OK : api_fail(&error);
}
