// A compiled library's contexts: they check what is fed, run the executor and hold the outputs.
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "export/standalone/state.h"
#include "memory/region.h"
#include "memory/spans.h"
#include "runtime/containers.h"
#include "runtime/executor.h"
#include "runtime/tensor_checks.h"

enum { WORKSPACE_ALIGNMENT = 64 };

struct result {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
    struct region regions[2]; // a run writes into the second when the first is fed to it
    bool is_fed;
    void *exported, *retired; // strings or items: this run's, and the last's, which may have been fed
};

struct standalone_context {
    struct executor *executor;
    struct heap copies; // of inputs: boxed or realigned
    struct heap heap;   // for outputs that are yet to be exported
    struct supervisor supervisor;
    ingot_tensor *inputs;
    struct span *first_regions; // of the results

    // The arguments of the present run.
    const ingot_tensor *fed;
    bool has_inputs; // a run that starts again may have written over items that were fed
    ingot_tensor *outputs;
    ingot_output_memory *provide;
    void *argument;

    struct result results[];
};

// What export_output() allocates. A library hands no memory over, so it is plain.
void *public_alloc(size_t bytes)
{
    return malloc(bytes ?: 1);
}

ingot_status standalone_context_create(standalone_model *model, standalone_context **context)
{
    if (!model || !context)
        return refuse_call(INGOT_BAD_ARGUMENT, "the model or the place for its context is NULL");
    standalone_context *made = *context =
        calloc(1, sizeof *made + (size_t)model_program.output_count * sizeof made->results[0]);
    if (made) {
        made->inputs = calloc((size_t)model_program.input_count + 1, sizeof *made->inputs);
        made->first_regions = spans_create(model_program.output_count);
        made->executor = executor_create(&model_program, model->pool);
    }
    if (made && made->inputs && made->first_regions && made->executor) {
        executor_supervise(made->executor, &made->supervisor);
        made->heap.quota = made->copies.quota = &made->supervisor.quota;
        return INGOT_OK;
    }
    standalone_context_free(made);
    *context = NULL;
    return refuse_call(INGOT_NO_MEMORY, "out of memory");
}

void standalone_context_free(standalone_context *context)
{
    if (!context)
        return;
    for (int i = 0; i < model_program.output_count; i++) {
        free(context->results[i].regions[0].data);
        free(context->results[i].regions[1].data);
        free(context->results[i].exported);
    }
    executor_free(context->executor);
    heap_free(&context->heap);
    heap_free(&context->copies);
    free(context->inputs);
    free(context->first_regions);
    free(context);
}

// ---- Inputs ----

static void note_fed_results(standalone_context *context)
{
    struct span *spans = context->first_regions;
    for (int i = 0; i < model_program.output_count; i++) {
        struct result *result = &context->results[spans[i].port];
        span_set(&spans[i], result->regions[0].data, result->regions[0].capacity);
        result->is_fed = false;
    }
    spans_sort(spans, model_program.output_count);
    for (int i = 0; context->fed && i < model_program.input_count; i++) {
        const struct span *found = spans_find(spans, model_program.output_count, context->fed[i].data, 1);
        if (found)
            context->results[found->port].is_fed = true;
    }
}

static bool align_input(struct heap *heap, ingot_tensor *input, size_t bytes, struct error *error)
{
    if (!bytes || (uintptr_t)input->data % type_size(input->type) == 0)
        return true;
    void *copy = heap_alloc(heap, bytes, error);
    input->data = copy ? memcpy(copy, input->data, bytes) : NULL;
    return copy != NULL;
}

static bool take_input(standalone_context *context, int index, bool shape_only, struct error *error)
{
    const ingot_port *port = &model_inputs[index];
    ingot_tensor *input = &context->inputs[index];
    if (port->kind != INGOT_KIND_TENSOR)
        return check_container(port, input, error) &&
               container_to_boxes(&context->copies, port, input, input, error);
    size_t bytes = 0;
    if (shape_only) {
        input->data = context; // never read
        return check_tensor(input, "input", port->name, &bytes, error);
    }
    return check_tensor(input, "input", port->name, &bytes, error) &&
           check_strings(input, port->name, error) && align_input(&context->copies, input, bytes, error);
}

static bool take_inputs(standalone_context *context, const ingot_tensor *inputs, bool shapes_only,
                        struct error *error)
{
    heap_reset(&context->copies);
    for (int i = 0; i < model_program.input_count; i++) {
        if (!inputs)
            return fail(error, INGOT_BAD_ARGUMENT, "the inputs are NULL");
        context->inputs[i] = inputs[i];
        if (!take_input(context, i, shapes_only, error))
            return false;
    }
    return true;
}

static bool bind_inputs(standalone_context *context, struct error *error)
{
    return executor_bind(context->executor, context->inputs, error) == BINDING_DONE;
}

// ---- Outputs ----

static bool ask_caller(standalone_context *context, int index, ingot_tensor *tensor, size_t bytes,
                       struct error *error)
{
    tensor->data = context->provide(context->argument, (size_t)index, tensor);
    if (!tensor->data && bytes)
        return fail(error, INGOT_BAD_ARGUMENT, "output '%s': the caller gave no memory for its %zu bytes",
                    model_outputs[index].name, bytes);
    return (uintptr_t)tensor->data % type_size(tensor->type) == 0 ||
           fail(error, INGOT_BAD_ARGUMENT, "output '%s': the data is not aligned to its elements",
                model_outputs[index].name);
}

static bool reserve_result(standalone_context *context, struct result *result, ingot_tensor *tensor,
                           size_t bytes, struct error *error)
{
    struct region *region = &result->regions[result->is_fed];
    if (!quota_reuses(&context->supervisor.quota, region->capacity, bytes))
        region_release(NULL, region);
    bool reserved = region_reserve(NULL, region, bytes, "an output", error);
    tensor->data = region->data;
    return reserved;
}

static bool provide_result(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    standalone_context *context = argument;
    struct result *result = &context->results[index];
    int64_t count = 0;
    count_elements(tensor->rank, tensor->shape, &count);
    size_t bytes = (size_t)count * type_size(tensor->type);
    bool provided;
    if (needs_export(&model_program.outputs[index])) {
        tensor->data = heap_alloc(&context->heap, bytes, error);
        provided = tensor->data != NULL;
    } else {
        provided = quota_take_passing(&context->supervisor.quota, bytes, "an output", error) &&
                   (context->provide ? ask_caller(context, index, tensor, bytes, error)
                                     : reserve_result(context, result, tensor, bytes, error));
    }
    memcpy(result->shape, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    result->tensor = (ingot_tensor){tensor->type, tensor->rank, result->shape, tensor->data};
    return provided;
}

static bool give_results(standalone_context *context, ingot_tensor *outputs, struct error *error)
{
    for (int i = 0; i < model_program.output_count; i++) {
        const struct program_port *port = &model_program.outputs[i];
        if (needs_export(port) &&
            !count_export(&context->supervisor.quota, port, &context->results[i].tensor, error))
            return false;
    }
    bool done = true;
    for (int i = 0; i < model_program.output_count && done; i++) {
        struct result *result = &context->results[i];
        outputs[i] = result->tensor;
        if (!needs_export(&model_program.outputs[i]))
            continue;
        done = export_output(&model_program.outputs[i], &result->tensor, &outputs[i], result->shape);
        result->retired = result->exported;
        result->exported = done ? outputs[i].data : NULL;
    }
    for (int i = 0; i < model_program.output_count; i++) {
        free(context->results[i].retired);
        context->results[i].retired = NULL;
    }
    return done || fail_no_memory(error);
}

// ---- Calls ----

static bool run(void *argument, struct error *error)
{
    standalone_context *context = argument;
    note_fed_results(context);
    heap_reset(&context->heap);
    context->has_inputs = context->has_inputs || take_inputs(context, context->fed, false, error);
    return context->has_inputs && bind_inputs(context, error) &&
           executor_run(context->executor, provide_result, context, error) &&
           give_results(context, context->outputs, error);
}

static void release_memory(void *argument)
{
    standalone_context *context = argument;
    heap_free(&context->heap);
    executor_release_memory(context->executor);
}

ingot_status standalone_run_into(standalone_context *context, const ingot_tensor *inputs,
                                 ingot_tensor *outputs, ingot_output_memory *provide, void *argument)
{
    if (!context || !outputs)
        return refuse_call(INGOT_BAD_ARGUMENT, "the context or the place for the outputs is NULL");
    static const struct supervised work = {run, release_memory};
    context->fed = inputs;
    context->has_inputs = false;
    context->outputs = outputs;
    context->provide = provide;
    context->argument = argument;
    struct error error = {0};
    bool done = supervise(&context->supervisor, &work, context, &error);
    heap_reset(&context->copies);
    return finish_call(done, &error);
}

ingot_status standalone_run(standalone_context *context, const ingot_tensor *inputs, ingot_tensor *outputs)
{
    return standalone_run_into(context, inputs, outputs, NULL, NULL);
}

ingot_status standalone_workspace_bytes(standalone_context *context, const ingot_tensor *inputs,
                                        size_t *bytes)
{
    if (!context || !bytes)
        return refuse_call(INGOT_BAD_ARGUMENT, "the context or the place for the size is NULL");
    struct error error = {0};
    return finish_call(take_inputs(context, inputs, true, &error) && bind_inputs(context, &error) &&
                           executor_measure(context->executor, bytes, &error),
                       &error);
}

ingot_status standalone_set_workspace(standalone_context *context, void *memory, size_t bytes)
{
    if (!context)
        return refuse_call(INGOT_BAD_ARGUMENT, "the context is NULL");
    bool is_aligned = (uintptr_t)memory % WORKSPACE_ALIGNMENT == 0;
    executor_lend_workspace(context->executor, is_aligned ? memory : NULL, bytes);
    return is_aligned ? INGOT_OK
                      : refuse_call(INGOT_BAD_ARGUMENT, "the workspace is not aligned to 64 bytes");
}

ingot_status standalone_set_max_run_bytes(standalone_context *context, size_t bytes)
{
    if (!context)
        return refuse_call(INGOT_BAD_ARGUMENT, "the context is NULL");
    release_memory(context); // or a run could use it without asking
    heap_free(&context->copies);
    context->supervisor.quota.limit = bytes;
    return INGOT_OK;
}

ingot_status standalone_cancel(standalone_context *context)
{
    if (!context)
        return INGOT_BAD_ARGUMENT;
    supervisor_cancel(&context->supervisor);
    return INGOT_OK;
}

void standalone_clear_cancel(standalone_context *context)
{
    if (context)
        context->supervisor.cancelled = false;
}

ingot_status standalone_set_poll(standalone_context *context, ingot_poll *poll, void *argument)
{
    if (!context)
        return refuse_call(INGOT_BAD_ARGUMENT, "the context is NULL");
    context->supervisor.poll = poll;
    context->supervisor.poll_argument = argument;
    return INGOT_OK;
}

size_t standalone_workspace_used(const standalone_context *context)
{
    return context ? executor_workspace_bytes(context->executor) : 0;
}
