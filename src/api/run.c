// The run that any thread may call, and the values that it gives.
#include <stdlib.h>

#include <ingot/dlpack.h>

#include "api/context.h"
#include "base/status.h"
#include "base/versioned.h"
#include "gpu/offload/dlpack.h"
#include "runtime/tensor_checks.h"

struct ingot_value {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
};

const ingot_tensor *ingot_value_tensor(const ingot_value *value)
{
    return value ? &value->tensor : NULL;
}

void ingot_value_free(ingot_value *value)
{
    if (value && value->tensor.type == INGOT_ON_DEVICE)
        dlpack_delete(value->tensor.data);
    else if (value)
        ingot_free(value->tensor.data);
    free(value);
}

static bool take_value(ingot_context *context, int index, ingot_value **value, struct error *error)
{
    ingot_value *made = malloc(sizeof *made);
    ingot_tensor taken;
    if (!made || !take_output(context, (size_t)index, &taken, error)) {
        if (!made)
            fail_no_memory(error);
        free(made);
        return false;
    }
    made->tensor = with_shape_in(made->shape, &taken);
    *value = made;
    return true;
}

ingot_status ingot_take_value(ingot_context *context, const char *name, ingot_value **value)
{
    if (!context || !value)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context or the place for the value is NULL");
    *value = NULL;
    struct error error = {0};
    int index = find_output(context->model, name, &error);
    return api_result(index >= 0 && take_value(context, index, value, &error), &error);
}

// What a call asks for. A wrong name is refused before the run.
struct request {
    const ingot_named_tensor *inputs;
    size_t input_count;
    const char *const *names;
    size_t output_count;
    ingot_run_options options;
};

static bool check_names(const ingot_model *model, const struct request *request, struct error *error)
{
    if (request->output_count > (size_t)model->output_count)
        return fail(error, INGOT_BAD_ARGUMENT, "%zu outputs are asked for, but the model has %d",
                    request->output_count, model->output_count);
    for (size_t i = 0; request->names && i < request->output_count; i++)
        if (find_output(model, request->names[i], error) < 0)
            return false;
    return true;
}

static bool set_ports(ingot_context *context, const struct request *request, struct error *error)
{
    const ingot_run_options *options = &request->options;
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

static bool take_values(ingot_context *context, const struct request *request, ingot_value **outputs,
                        struct error *error)
{
    for (size_t i = 0; i < request->output_count; i++) {
        int index = request->names ? find_output(context->model, request->names[i], error) : (int)i;
        if (!context->base.outputs[index].is_ready)
            return fail(error, INGOT_BAD_ARGUMENT, "output '%s' is asked for twice",
                        context->model->outputs[index].name);
        if (!is_callers_output(context, index) && !take_value(context, index, &outputs[i], error))
            return false;
    }
    return true;
}

ingot_status ingot_model_run(ingot_model *model, const ingot_named_tensor *inputs, size_t input_count,
                             const char *const *output_names, ingot_value **outputs, size_t output_count,
                             const ingot_run_options *options)
{
    if (!model || (output_count && !outputs))
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its outputs is NULL");
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = NULL;
    struct request request = {inputs, input_count, output_names, output_count, INGOT_RUN_OPTIONS_INIT};
    struct error error = {0};
    if (!read_versioned(&request.options, sizeof request.options, options, "INGOT_RUN_OPTIONS_INIT",
                        &error) ||
        !check_names(model, &request, &error))
        return api_fail(&error);
    ingot_context *context = model_context_borrow(model, &error);
    bool done = context && set_ports(context, &request, &error) && context_run(&context->base, &error) &&
                take_values(context, &request, outputs, &error);
    if (context)
        model_context_return(context);
    for (size_t i = 0; i < output_count && !done; i++) {
        ingot_value_free(outputs[i]);
        outputs[i] = NULL;
    }
    return api_result(done, &error);
}
