// The run that any thread may call, and the values that it gives.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/dlpack.h>

#include "api/context.h"
#include "base/status.h"
#include "base/versioned.h"
#include "gpu/offload/dlpack.h"
#include "runtime/tensor_checks.h"

struct ingot_value {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
    atomic_int other_owners; // of an output that was asked for more than once
};

const ingot_tensor *ingot_value_tensor(const ingot_value *value)
{
    return value ? &value->tensor : NULL;
}

void ingot_value_free(ingot_value *value)
{
    if (!value || (value->other_owners > 0 && value->other_owners-- > 0))
        return;
    if (value->tensor.type == INGOT_ON_DEVICE)
        dlpack_delete(value->tensor.data);
    else
        ingot_free(value->tensor.data);
    free(value);
}

// One that holds nothing yet.
static bool make_value(ingot_value **value, struct error *error)
{
    *value = calloc(1, sizeof **value);
    if (!*value)
        fail_no_memory(error);
    return *value != NULL;
}

static bool take_value(ingot_context *context, int index, ingot_value *value, struct error *error)
{
    ingot_tensor taken;
    if (!take_output(context, (size_t)index, &taken, error))
        return false;
    value->tensor = with_shape_in(value->shape, &taken);
    return true;
}

ingot_status ingot_take_value(ingot_context *context, const char *name, ingot_value **value)
{
    if (!context || !value)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context or the place for the value is NULL");
    *value = NULL;
    struct error error = {0};
    int index = find_output(context->model, name, &error);
    if (index >= 0 && make_value(value, &error) && take_value(context, index, *value, &error))
        return INGOT_OK;
    free(*value);
    *value = NULL;
    return api_fail(&error);
}

// A wrong name is refused before the run.
static bool check_names(const ingot_model *model, const struct run_request *request, struct error *error)
{
    if (!request->names && request->output_count > (size_t)model->output_count)
        return fail(error, INGOT_BAD_ARGUMENT, "%zu outputs are asked for, but the model has %d",
                    request->output_count, model->output_count);
    for (size_t i = 0; request->names && i < request->output_count; i++)
        if (find_output(model, request->names[i], error) < 0)
            return false;
    return true;
}

// Before the run, since a stream that has run cannot fail any more.
static bool make_values(const struct run_request *request, struct error *error)
{
    for (size_t i = 0; i < request->output_count; i++)
        if (!make_value(&request->outputs[i], error))
            return false;
    return true;
}

static bool set_ports(ingot_context *context, const struct run_request *request, struct error *error)
{
    const ingot_run_options *options = request->options;
    if ((request->input_count && !request->inputs) || (options->into_count && !options->into))
        return fail(error, INGOT_BAD_ARGUMENT, "a list of tensors is NULL, but its count is not 0");
    for (size_t i = 0; i < request->input_count; i++)
        if (!bind_input(context, request->inputs[i].name, &request->inputs[i].tensor, error))
            return false;
    for (size_t i = 0; i < options->into_count; i++)
        if (!bind_output(context, options->into[i].name, &options->into[i].tensor, error))
            return false;
    context_set_poll(&context->base, options->poll, options->poll_argument);
    return !options->keep_on_device || keep_outputs_on_device(context, true, error);
}

static void share_earlier_value(const struct run_request *request, size_t index)
{
    size_t first = 0;
    while (strcmp(request->names[first], request->names[index]) != 0)
        first++;
    ingot_value *unused = request->outputs[index];
    request->outputs[first]->other_owners++;
    request->outputs[index] = request->outputs[first];
    free(unused);
}

static bool take_values(ingot_context *context, const struct run_request *request, struct error *error)
{
    for (size_t i = 0; i < request->output_count; i++) {
        int index = request->names ? find_output(context->model, request->names[i], error) : (int)i;
        if (context->base.outputs[index].state || is_callers_output(context, index))
            continue;
        if (request->names && !context->base.outputs[index].is_ready)
            share_earlier_value(request, i);
        else if (!take_value(context, index, request->outputs[i], error))
            return false;
    }
    return true;
}

ingot_status run_request(ingot_model *model, ingot_context *given, struct run_request request)
{
    if (!model || (request.output_count && !request.outputs))
        return api_refuse(INGOT_BAD_ARGUMENT, "the model, the stream or the place for the outputs is NULL");
    for (size_t i = 0; i < request.output_count; i++)
        request.outputs[i] = NULL;
    ingot_run_options options = INGOT_RUN_OPTIONS_INIT;
    struct error error = {0};
    if (!read_versioned(&options, sizeof options, request.options, "INGOT_RUN_OPTIONS_INIT", &error) ||
        !check_names(model, &request, &error))
        return api_fail(&error);
    request.options = &options;
    ingot_context *context = given ?: model_context_borrow(model, &error);
    bool done = context && make_values(&request, &error) && set_ports(context, &request, &error) &&
                context_run(&context->base, &error) && take_values(context, &request, &error);
    if (given)
        model_context_reset(given);
    else if (context)
        model_context_return(context);
    for (size_t i = 0; i < request.output_count; i++) {
        if (!done || request.outputs[i]->tensor.type == INGOT_UNDEFINED) {
            ingot_value_free(request.outputs[i]);
            request.outputs[i] = NULL;
        }
    }
    return api_result(done, &error);
}

ingot_status ingot_model_run(ingot_model *model, const ingot_named_tensor *inputs, size_t input_count,
                             const char *const *output_names, ingot_value **outputs, size_t output_count,
                             const ingot_run_options *options)
{
    return run_request(
        model, NULL, (struct run_request){inputs, input_count, output_names, outputs, output_count, options});
}
