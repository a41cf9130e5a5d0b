// A compiled library's contexts, each of which has an executor of the one program.
#include <stdlib.h>

#include "export/standalone/state.h"
#include "runtime/containers.h"
#include "runtime/context.h"
#include "runtime/tensor_checks.h"

enum { WORKSPACE_ALIGNMENT = 64 };

struct standalone_context {
    struct context base;
    struct executor *executor;
};

static bool run_program(struct context *base, struct error *error)
{
    struct executor *executor = ((standalone_context *)base)->executor;
    if (!context_bind(base, &model_program, NULL, error) || !executor_bind(executor, base->bound, error))
        return false;
    context_start(base, executor);
    return executor_run(executor, context_provide, base, error);
}

static void release_memory(struct context *base)
{
    executor_release_memory(((standalone_context *)base)->executor);
}

ingot_status standalone_context_create(standalone_model *model, standalone_context **context)
{
    static const struct context_calls calls = {run_program, release_memory, NULL};
    if (!model || !context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its context is NULL");
    struct ports ports = {model_program.input_count, model_program.input_count, model_program.output_count,
                          model_inputs, model_outputs};
    struct error error = {0};
    standalone_context *made = *context = calloc(1, sizeof *made);
    if (made && context_open(&made->base, ports, &calls, &error) &&
        (made->executor = executor_create(&model_program, model->pool, &made->base.quota)))
        return INGOT_OK;
    standalone_context_free(made);
    *context = NULL;
    return api_result(fail_no_memory(&error), &error);
}

void standalone_context_free(standalone_context *context)
{
    if (!context)
        return;
    executor_free(context->executor);
    context_close(&context->base);
    free(context);
}

ingot_status standalone_run_into(standalone_context *context, const ingot_tensor *inputs,
                                 ingot_tensor *outputs, ingot_output_memory *provide, void *argument)
{
    if (!context || !outputs || (!inputs && model_program.input_count))
        return api_refuse(INGOT_BAD_ARGUMENT, "the context, the inputs or the place for the outputs is NULL");
    struct error error = {0};
    const struct states *states = context->base.states;
    context_reset(&context->base);
    for (int i = 0; inputs && i < model_program.input_count; i++) {
        bool is_left_out = states && (context->base.inputs[i].state || !inputs[i].type);
        if (!is_left_out && !context_set_input(&context->base, i, &inputs[i], &error))
            return api_fail(&error);
    }
    context->base.provide = provide;
    context->base.provide_argument = argument;
    if (!context_run(&context->base, &error))
        return api_fail(&error);
    for (int i = 0; i < model_program.output_count; i++)
        outputs[i] = context->base.outputs[i].state ? (ingot_tensor){.type = INGOT_NONE}
                                                    : context->base.outputs[i].tensor;
    return INGOT_OK;
}

ingot_status standalone_run(standalone_context *context, const ingot_tensor *inputs, ingot_tensor *outputs)
{
    return standalone_run_into(context, inputs, outputs, NULL, NULL);
}

static bool read_shape(struct context *base, int index, ingot_tensor input, struct error *error)
{
    const ingot_port *port = &model_inputs[index];
    if (port->kind != INGOT_KIND_TENSOR)
        return check_container(port, &input, error) &&
               container_to_boxes(&base->copies, port, &input, &base->bound[index], error);
    input.data = base; // never read
    base->bound[index] = input;
    return check_tensor(&input, "input", port->name, &(size_t){0}, error);
}

ingot_status standalone_workspace_bytes(standalone_context *context, const ingot_tensor *inputs,
                                        size_t *bytes)
{
    if (!context || !bytes || (!inputs && model_program.input_count))
        return api_refuse(INGOT_BAD_ARGUMENT, "the context, the inputs or the place for the size is NULL");
    struct error error = {0};
    bool done = true;
    for (int i = 0; i < model_program.input_count && done; i++)
        done = read_shape(&context->base, i, inputs[i], &error);
    done = done && executor_bind(context->executor, context->base.bound, &error) &&
           executor_measure(context->executor, bytes, &error);
    heap_reset(&context->base.copies);
    return api_result(done, &error);
}

ingot_status standalone_set_workspace(standalone_context *context, void *memory, size_t bytes)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    bool fits = (uintptr_t)memory % WORKSPACE_ALIGNMENT == 0;
    executor_lend_workspace(context->executor, fits ? memory : NULL, bytes);
    return fits ? INGOT_OK : api_refuse(INGOT_BAD_ARGUMENT, "the workspace is not aligned to 64 bytes");
}

ingot_status standalone_set_max_run_bytes(standalone_context *context, size_t bytes)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    context_set_limit(&context->base, bytes);
    return INGOT_OK;
}

ingot_status standalone_cancel(standalone_context *context)
{
    return context_cancel((struct context *)context);
}

void standalone_clear_cancel(standalone_context *context)
{
    context_clear_cancel((struct context *)context);
}

ingot_status standalone_set_poll(standalone_context *context, ingot_poll *poll, void *argument)
{
    return context_set_poll((struct context *)context, poll, argument);
}

ingot_status standalone_keep_state(standalone_context *context, const ingot_link *links, size_t count)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    struct error error = {0};
    return api_result(context_keep_state(&context->base, links, count, &error), &error);
}

ingot_status keep_unsettled_state(void *context, const ingot_link *links, size_t count)
{
    ((struct context *)context)->caller_settles = true;
    return standalone_keep_state(context, links, count);
}

void settle_state(void *context, int keeps)
{
    context_settle(context, keeps);
}

int64_t standalone_length(const standalone_context *context)
{
    return context && context->base.states ? states_length(context->base.states) : 0;
}

ingot_status standalone_rewind(standalone_context *context, int64_t length)
{
    if (!context || !context->base.states)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL, or keeps no state");
    struct error error = {0};
    return api_result(states_rewind(context->base.states, length, &error), &error);
}

void standalone_reset(standalone_context *context)
{
    if (context && context->base.states)
        states_reset(context->base.states);
}

size_t standalone_workspace_used(const standalone_context *context)
{
    return context ? executor_workspace_bytes(context->executor) : 0;
}
