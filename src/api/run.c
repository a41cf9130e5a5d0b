// A run: picks the program that fits what was fed, and gives its outputs their memory.
#include <string.h>

#include "api/context.h"
#include "api/device_tensors.h"
#include "base/status.h"
#include "model/from_library.h"
#include "runtime/containers.h"
#include "trace/trace.h"

// ---- Outputs ----

static void note_output_memory(ingot_context *context)
{
    int count = context->model->output_count;
    for (int i = 0; i < count; i++) {
        const void *own = context->outlets[context->own_outputs[i].port].holder.memory;
        const struct outlet *outlet = &context->outlets[context->callers_outputs[i].port];
        span_set(&context->own_outputs[i], own, own ? public_capacity(own) : 0);
        span_set(&context->callers_outputs[i], outlet->tensor.data,
                 outlet->callers ? outlet->holder.bytes : 0);
    }
    spans_sort(context->own_outputs, count);
    spans_sort(context->callers_outputs, count);
}

bool fail_overlap(struct error *error, const char *output, const char *other)
{
    return fail(error, INGOT_BAD_INPUT, "output '%s': its memory overlaps that of '%s'", output, other);
}

static bool callers_outputs_stand_alone(const ingot_context *context, struct error *error)
{
    const ingot_model *model = context->model;
    const struct span *spans = context->callers_outputs;
    for (int i = 1; i < model->output_count; i++)
        if (spans[i].begin < spans[i - 1].end)
            return fail_overlap(error, model->outputs[spans[i - 1].port].name,
                                model->outputs[spans[i].port].name);
    for (int i = 0; i < model->feedable_count; i++) {
        size_t bytes = context->feeds[i].type ? context->holders[i].bytes : 0;
        const struct span *found = spans_find(spans, model->output_count, context->feeds[i].data, bytes);
        if (found)
            return fail_overlap(error, model->outputs[found->port].name, model->inputs[i].name);
    }
    return true;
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
        return output_fits(context, index, &outlet->tensor, tensor, error);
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
            !count_export(&context->supervisor.quota, port, &context->outlets[i].tensor, error))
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

// ---- Inputs ----

// A decoder feeds its last outputs straight back in, and the run would write over them.
static bool is_in_an_outlet(const ingot_context *context, const void *data, size_t bytes)
{
    return spans_find(context->own_outputs, context->model->output_count, data, bytes) != NULL;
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

// Once a run, since one that starts again may have written over the items.
static bool box_input(ingot_context *context, const ingot_port *port, struct holder *holder,
                      ingot_tensor *input, struct error *error)
{
    if (holder->copied_in != context->run_count &&
        !container_to_boxes(&context->fed_boxes, port, input, &holder->boxes, error))
        return false;
    holder->copied_in = context->run_count;
    *input = holder->boxes;
    return true;
}

static enum binding bind_inputs(ingot_context *context, const struct variant *variant, struct engine engine,
                                struct error *error)
{
    context->running = variant->compiled.program;
    heap_reset(&context->heap);
    if (!device_tensors_bind(context, variant, engine.group, error))
        return BINDING_REFUSED;
    for (int i = 0; i < variant->compiled.program->input_count; i++) {
        const ingot_port *port = &context->model->inputs[variant->input_indices[i]];
        ingot_tensor *input = &context->inputs[i];
        struct holder *holder = &context->holders[variant->input_indices[i]];
        *input = context->feeds[variant->input_indices[i]];
        if (!(port->kind == INGOT_KIND_TENSOR ? settle_input(context, holder, input, error)
                                              : box_input(context, port, holder, input, error)))
            return BINDING_REFUSED;
    }
    return engine_bind(engine, context->inputs, error);
}

// ---- The run ----

static bool switch_variant(ingot_context *context, bool separate_dims, struct error *error)
{
    ingot_model *model = context->model;
    if (!device_tensors_fetch_all(context, error))
        return false;
    if (context->variant && variant_fits(model, context->variant, context->feeds, separate_dims))
        return true;
    struct variant *variant =
        variant_acquire(model, context->feeds, separate_dims, &context->supervisor, error);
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
        !device_tensors_deliver(context, error))
        return BINDING_REFUSED;
    if (span.begin)
        engine_trace_run(engine, span);
    atomic_store_explicit(&context->model->workspace_bytes, engine_workspace_bytes(engine),
                          memory_order_relaxed);
    return BINDING_DONE;
}

static bool check_all_fed(ingot_context *context, struct error *error)
{
    enum { MOST_SHOWN = 24 };
    const ingot_model *model = context->model;
    int missing = 0;
    for (int i = 0; i < model->input_count; i++) {
        char shape[SHAPE_TEXT_BYTES];
        const ingot_port *port = &model->inputs[i];
        if (!context->feeds[i].type && port->kind & INGOT_KIND_OPTIONAL)
            context->feeds[i] = (ingot_tensor){.type = INGOT_NONE};
        if (!context->feeds[i].type && missing++ < MOST_SHOWN)
            fail(error, INGOT_BAD_INPUT, "%s%sinput '%s' is missing: expected %s %s", error_message(error),
                 missing > 1 ? "; " : "", port->name, type_name(port->type), format_port_shape(shape, port));
    }
    if (missing > MOST_SHOWN)
        fail(error, INGOT_BAD_INPUT, "%s; and %d more", error_message(error), missing - MOST_SHOWN);
    return missing == 0;
}

static bool blames_the_inputs(ingot_status status)
{
    return status == INGOT_BAD_INPUT || status == INGOT_BAD_ARGUMENT || status == INGOT_BAD_MODEL ||
           status == INGOT_UNSUPPORTED;
}

// Exporters give one name to dims that need not be equal. If the model cannot run so, both facts are told.
static bool run_with_separate_dims(ingot_context *context, struct error *difference)
{
    struct error error = {0};
    bool done = run_once(context, true, true, &error) == BINDING_DONE;
    if (done)
        error_clear(difference);
    else
        fail(difference, blames_the_inputs(error.status) ? INGOT_BAD_INPUT : error.status,
             "%s; with these sizes, %s", error_message(difference), error_message(&error));
    error_clear(&error);
    return done;
}

static bool run(void *argument, struct error *error)
{
    ingot_context *context = argument;
    const ingot_model *model = context->model;
    note_output_memory(context);
    if (!check_all_fed(context, error) || !device_tensors_begin(context, error) ||
        !callers_outputs_stand_alone(context, error))
        return false;
    if (model->library)
        return device_tensors_fetch_all(context, error) && run_opened_library(context, error) &&
               device_tensors_deliver(context, error);
    bool special = !model->main;
    for (int i = model->input_count; i < model->feedable_count; i++)
        special |= context->feeds[i].type != INGOT_UNDEFINED;
    enum binding binding = run_once(context, special, false, error);
    return binding == BINDING_DIMS_DIFFER ? run_with_separate_dims(context, error) : binding == BINDING_DONE;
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
    heap_reset(&context->fed_boxes);
    for (int i = 0; i < context->model->output_count; i++)
        context->outlets[i].ready = done;
    return done ? INGOT_OK : api_fail(&error);
}
