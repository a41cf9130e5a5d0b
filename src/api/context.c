// Contexts, and their inputs and outputs.
#include "api/context.h"

#include <stdlib.h>
#include <string.h>

#include "api/device_tensors.h"
#include "base/status.h"
#include "model/from_library.h"
#include "model/options.h"
#include "runtime/containers.h"

ingot_status ingot_context_create(ingot_model *model, ingot_context **result)
{
    if (!model || !result)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its context is NULL");
    ingot_context *context = *result = calloc(1, sizeof *context);
    if (!context)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    context->model = model;
    context->supervisor.quota.limit = model->options.max_run_bytes;
    context->heap.quota = context->fed_boxes.quota = &context->supervisor.quota;
    size_t inputs = (size_t)model->feedable_count + 1;
    context->feeds = calloc(inputs, sizeof *context->feeds);
    context->inputs = calloc(inputs, sizeof *context->inputs);
    context->holders = calloc(inputs, sizeof *context->holders);
    context->outlets = calloc((size_t)model->output_count + 1, sizeof *context->outlets);
    context->own_outputs = spans_create(model->output_count);
    context->callers_outputs = spans_create(model->output_count);
    struct error error = {0};
    if (!context->feeds || !context->inputs || !context->holders || !context->outlets ||
        !context->own_outputs || !context->callers_outputs)
        fail_no_memory(&error);
    else if (!model->main ||
             engine_start(&context->main, &model->main->compiled, model->pool, &context->supervisor, &error))
        return INGOT_OK;
    ingot_context_free(context);
    *result = NULL;
    return api_fail(&error);
}

void ingot_context_free(ingot_context *context)
{
    if (!context)
        return;
    for (int i = 0; context->holders && i < context->model->feedable_count; i++)
        ingot_free(context->holders[i].memory);
    for (int i = 0; context->outlets && i < context->model->output_count; i++)
        ingot_free(context->outlets[i].holder.memory);
    free_library_context(context);
    heap_free(&context->heap);
    heap_free(&context->fed_boxes);
    engine_stop(context->main);
    engine_stop(context->special);
    device_tensors_free(context);
    variant_release(context->variant);
    free(context->feeds);
    free(context->inputs);
    free(context->holders);
    free(context->outlets);
    free(context->own_outputs);
    free(context->callers_outputs);
    free(context);
}

// An old library gives its runs no way to be ended.
static bool can_interrupt(const ingot_context *context)
{
    return !context->model->library || context->model->library->controls;
}

ingot_status ingot_cancel(ingot_context *context)
{
    if (!context)
        return INGOT_BAD_ARGUMENT;
    supervisor_cancel(&context->supervisor);
    return can_interrupt(context) ? INGOT_OK : INGOT_UNSUPPORTED;
}

void ingot_clear_cancel(ingot_context *context)
{
    if (context)
        context->supervisor.cancelled = false;
}

ingot_status ingot_set_poll(ingot_context *context, ingot_poll *poll, void *argument)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    if (poll && !can_interrupt(context))
        return api_refuse(INGOT_UNSUPPORTED,
                          "the library is from before a run could be ended early; compile it again");
    context->supervisor.poll = poll;
    context->supervisor.poll_argument = argument;
    return INGOT_OK;
}

bool holder_reserve(ingot_context *context, struct holder *holder, size_t bytes, const char *what,
                    struct error *error)
{
    struct quota *quota = &context->supervisor.quota;
    if (what && !quota_take_passing(quota, bytes, what, error))
        return false;
    if (holder->memory && quota_reuses(quota, public_capacity(holder->memory), bytes))
        return true;
    ingot_free(holder->memory);
    holder->memory = public_alloc(bytes);
    return holder->memory || fail_to_allocate(error, bytes, what ?: "an output");
}

static ingot_status refuse_name(const ingot_model *model, bool input, const char *name)
{
    enum { MOST_SHOWN = 24 };
    struct error error = {0};
    int count = input ? model->input_count : model->output_count;
    fail(&error, INGOT_BAD_INPUT, "the model has no %s '%s'; expected%s", input ? "input" : "output", name,
         count ? "" : " none");
    for (int i = 0; i < count && i <= MOST_SHOWN; i++) {
        const char *known = input ? model->inputs[i].name : model->outputs[i].name;
        fail(&error, INGOT_BAD_INPUT, i < MOST_SHOWN ? "%s%s '%s'" : "%s%s '%s', ...", error_message(&error),
             i ? "," : "", known);
    }
    return api_fail(&error);
}

static ingot_tensor hold_shape(struct holder *holder, const ingot_tensor *tensor, size_t bytes)
{
    if (tensor->rank)
        memmove(holder->shape, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    holder->bytes = bytes;
    return (ingot_tensor){tensor->type, tensor->rank, holder->shape, tensor->data};
}

ingot_status unset_input(ingot_context *context, const char *name, const void *tensor, ptrdiff_t *index)
{
    if (!context || !name)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context or the input's name is NULL");
    const ingot_port *input = map_get_name(&context->model->input_names, name);
    if (!input)
        return refuse_name(context->model, true, name);
    *index = input - context->model->inputs;
    context->feeds[*index].type = INGOT_UNDEFINED;
    if (context->device_tensors)
        device_tensor_clear(&context->device_tensors->fed[*index]);
    return tensor ? INGOT_OK : api_refuse(INGOT_BAD_ARGUMENT, "input '%s': the tensor is NULL", name);
}

ingot_status ingot_set_input(ingot_context *context, const char *name, const ingot_tensor *tensor)
{
    ptrdiff_t index = 0;
    ingot_status status = unset_input(context, name, tensor, &index);
    if (status != INGOT_OK)
        return status;
    const ingot_port *input = &context->model->inputs[index];
    struct error error = {0};
    size_t bytes = 0;
    bool fits = input->kind != INGOT_KIND_TENSOR
                    ? check_container(input, tensor, &error)
                    : check_tensor(tensor, "input", name, &bytes, &error) &&
                          port_accepts(input, tensor, &error) && check_strings(tensor, name, &error);
    if (!fits)
        return api_fail(&error);
    context->feeds[index] = hold_shape(&context->holders[index], tensor, bytes);
    return INGOT_OK;
}

ingot_status ingot_set_output(ingot_context *context, const char *name, const ingot_tensor *tensor)
{
    if (!context || !name)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context or the output's name is NULL");
    const ingot_port *port = map_get_name(&context->model->output_names, name);
    if (!port)
        return refuse_name(context->model, false, name);
    struct outlet *outlet = &context->outlets[port - context->model->outputs];
    if (context->device_tensors)
        device_tensor_clear(&context->device_tensors->outputs[port - context->model->outputs]);
    outlet->callers = outlet->ready = false;
    if (!tensor)
        return INGOT_OK;
    struct error error = {0};
    size_t bytes = 0;
    if (!check_tensor(tensor, "output", name, &bytes, &error))
        return api_fail(&error);
    if ((uintptr_t)tensor->data % type_size(tensor->type) != 0)
        return api_refuse(INGOT_BAD_INPUT, "output '%s': the data is not aligned to its elements", name);
    outlet->callers = true;
    outlet->tensor = hold_shape(&outlet->holder, tensor, bytes);
    return INGOT_OK;
}

void ingot_context_reset(ingot_context *context)
{
    if (context)
        device_tensors_reset(context);
    for (int i = 0; context && i < context->model->feedable_count; i++)
        context->feeds[i].type = INGOT_UNDEFINED;
    for (int i = 0; context && i < context->model->output_count; i++) {
        context->outlets[i].ready &= !context->outlets[i].callers;
        context->outlets[i].callers = false;
    }
}

ingot_status check_output_ready(const ingot_context *context, size_t index, const void *place)
{
    if (!context || !place)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context or the place for the output is NULL");
    if (index >= (size_t)context->model->output_count)
        return api_refuse(INGOT_BAD_ARGUMENT, "expected an output number below %d, got %zu",
                          context->model->output_count, index);
    if (!context->outlets[index].ready)
        return api_refuse(INGOT_BAD_ARGUMENT,
                          "output '%s' has no value: no run has succeeded since it was last taken or set",
                          context->model->outputs[index].name);
    return INGOT_OK;
}

ingot_status ingot_get_output(ingot_context *context, size_t index, ingot_tensor *tensor)
{
    ingot_status status = check_output_ready(context, index, tensor);
    if (status != INGOT_OK)
        return status;
    if (context->device_tensors && context->device_tensors->outputs[index].device)
        return api_refuse(INGOT_BAD_ARGUMENT, "output '%s' is on %s; see <ingot/dlpack.h>",
                          context->model->outputs[index].name,
                          context->device_tensors->outputs[index].device->name);
    *tensor = context->outlets[index].tensor;
    return INGOT_OK;
}

ingot_status ingot_take_output(ingot_context *context, size_t index, ingot_tensor *tensor)
{
    ingot_status status = ingot_get_output(context, index, tensor);
    if (status != INGOT_OK)
        return status;
    struct outlet *outlet = &context->outlets[index];
    if (outlet->callers)
        return api_refuse(INGOT_BAD_ARGUMENT, "output '%s' is already in the caller's memory",
                          context->model->outputs[index].name);
    outlet->holder.memory = NULL;
    outlet->ready = false;
    return INGOT_OK;
}
