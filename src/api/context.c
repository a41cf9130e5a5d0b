// The public calls on a context.
#include "api/context.h"

#include <ingot/dlpack.h>

#include "base/status.h"
#include "compiler/placements.h"
#include "gpu/devices.h"
#include "gpu/offload/dlpack.h"
#include "model/device_io.h"
#include "runtime/tensor_checks.h"

ingot_status ingot_context_create(ingot_model *model, ingot_context **context)
{
    if (!model || !context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its context is NULL");
    struct error error = {0};
    *context = model_context_create(model, &error);
    return api_result(*context, &error);
}

void ingot_context_free(ingot_context *context)
{
    model_context_free(context);
}

void ingot_context_reset(ingot_context *context)
{
    if (context)
        model_context_reset(context);
}

static bool is_given(const void *pointer, const char *what, struct error *error)
{
    if (!pointer)
        fail(error, INGOT_BAD_ARGUMENT, "%s is NULL", what);
    return pointer != NULL;
}

// ---- Setting inputs and outputs ----

static int find_port(const struct map *names, const ingot_port *ports, int count, const char *side,
                     const char *name, struct error *error)
{
    enum { MOST_SHOWN = 24 };
    if (!is_given(name, "a port's name", error))
        return -1;
    const ingot_port *port = map_get_name(names, name);
    if (port)
        return (int)(port - ports);
    fail(error, INGOT_CODE_UNKNOWN_PORT, "the model has no %s '%s'; expected%s", side, name,
         count ? "" : " none");
    for (int i = 0; i < count && i <= MOST_SHOWN; i++)
        fail(error, error->code, "%s%s '%s'%s", error_message(error), i ? "," : "", ports[i].name,
             i < MOST_SHOWN ? "" : ", ...");
    return -1;
}

int find_input(const ingot_model *model, const char *name, struct error *error)
{
    return find_port(&model->input_names, model->inputs, model->input_count, "input", name, error);
}

int find_output(const ingot_model *model, const char *name, struct error *error)
{
    return find_port(&model->output_names, model->outputs, model->output_count, "output", name, error);
}

bool bind_input(ingot_context *context, const char *name, const ingot_tensor *tensor, struct error *error)
{
    int index = find_input(context->model, name, error);
    if (index < 0)
        return false;
    if (context->device_io)
        device_tensor_clear(&context->device_io->fed[index]);
    if (!tensor || tensor->type != INGOT_ON_DEVICE)
        return context_set_input(&context->base, index, tensor, error);
    context->base.feeds[index].type = INGOT_UNDEFINED;
    ingot_tensor form;
    struct device_tensor on_device;
    if (!dlpack_read(tensor->data, "input", name, &form, &on_device, error) ||
        !device_io_start(context, error) || !context_set_input(&context->base, index, &form, error))
        return false;
    context->base.inputs[index].bytes = 0;
    context->device_io->fed[index] = on_device;
    return true;
}

bool bind_output(ingot_context *context, const char *name, const ingot_tensor *tensor, struct error *error)
{
    int index = find_output(context->model, name, error);
    if (index < 0)
        return false;
    if (context->device_io)
        device_tensor_clear(&context->device_io->outputs[index]);
    if (!tensor || tensor->type != INGOT_ON_DEVICE)
        return context_set_output(&context->base, index, tensor, error);
    if (context->base.outputs[index].state) // which is refused
        return context_set_output(&context->base, index, tensor, error);
    context_set_output(&context->base, index, NULL, error);
    ingot_tensor form;
    struct device_tensor on_device;
    if (!dlpack_read(tensor->data, "output", name, &form, &on_device, error) ||
        !device_io_start(context, error))
        return false;
    struct given_output *given = &context->device_io->given[index];
    given->tensor = with_shape_in(given->shape, &form);
    context->device_io->outputs[index] = on_device;
    return true;
}

bool keep_outputs_on_device(ingot_context *context, bool keep, struct error *error)
{
    const char *names = gpu_of_options(&context->model->options);
    if (keep && !names)
        return fail(error, INGOT_BAD_ARGUMENT,
                    "the model was loaded for the CPU, so no GPU can keep its outputs");
    struct gpu_list list = {0};
    if (!device_io_start(context, error) || (keep && !gpu_open(names, &list, error)))
        return false;
    context->device_io->keeper = list.devices[0];
    return true;
}

ingot_status ingot_set_input(ingot_context *context, const char *name, const ingot_tensor *tensor)
{
    struct error error = {0};
    return api_result(is_given(context, "the context", &error) && bind_input(context, name, tensor, &error),
                      &error);
}

ingot_status ingot_set_output(ingot_context *context, const char *name, const ingot_tensor *tensor)
{
    struct error error = {0};
    return api_result(is_given(context, "the context", &error) && bind_output(context, name, tensor, &error),
                      &error);
}

ingot_status ingot_set_input_dlpack(ingot_context *context, const char *name,
                                    const struct DLManagedTensor *tensor)
{
    return ingot_set_input(context, name,
                           tensor ? &(ingot_tensor){INGOT_ON_DEVICE, .data = (void *)tensor} : NULL);
}

ingot_status ingot_set_output_dlpack(ingot_context *context, const char *name,
                                     const struct DLManagedTensor *tensor)
{
    return ingot_set_output(context, name,
                            tensor ? &(ingot_tensor){INGOT_ON_DEVICE, .data = (void *)tensor} : NULL);
}

ingot_status ingot_keep_outputs_on_device(ingot_context *context, int keep)
{
    struct error error = {0};
    return api_result(
        is_given(context, "the context", &error) && keep_outputs_on_device(context, keep, &error), &error);
}

// ---- Running ----

ingot_status ingot_run(ingot_context *context)
{
    struct error error = {0};
    return api_result(is_given(context, "the context", &error) && context_run(&context->base, &error),
                      &error);
}

ingot_status ingot_cancel(ingot_context *context)
{
    return context_cancel((struct context *)context);
}

void ingot_clear_cancel(ingot_context *context)
{
    context_clear_cancel((struct context *)context);
}

ingot_status ingot_set_poll(ingot_context *context, ingot_poll *poll, void *argument)
{
    return context_set_poll((struct context *)context, poll, argument);
}

// ---- Getting outputs ----

// NULL for one on the host.
static struct device_tensor *output_on_device(const ingot_context *context, size_t index)
{
    struct device_io *io = context->device_io;
    return io && io->outputs[index].device ? &io->outputs[index] : NULL;
}

bool is_callers_output(const ingot_context *context, int index)
{
    return context->base.outputs[index].is_callers ||
           (context->device_io && context->device_io->outputs[index].callers);
}

static bool check_ready(const ingot_context *context, size_t index, const void *place, struct error *error)
{
    if (!is_given(context, "the context", error) || !is_given(place, "the place for the output", error))
        return false;
    const struct ports *ports = &context->base.ports;
    if (index >= (size_t)ports->output_count)
        return fail(error, INGOT_BAD_ARGUMENT, "expected an output number below %d, got %zu",
                    ports->output_count, index);
    return context->base.outputs[index].is_ready ||
           fail(error, INGOT_BAD_ARGUMENT,
                "output '%s' has no value: no run has succeeded since it was last taken or set",
                ports->outputs[index].name);
}

bool take_output(ingot_context *context, size_t index, ingot_tensor *tensor, struct error *error)
{
    if (!check_ready(context, index, tensor, error))
        return false;
    if (is_callers_output(context, (int)index))
        return fail(error, INGOT_BAD_ARGUMENT, "output '%s' is already in the caller's memory",
                    context->base.ports.outputs[index].name);
    struct context_output *output = &context->base.outputs[index];
    struct device_tensor *on_device = output_on_device(context, index);
    struct DLManagedTensor *managed = NULL;
    if (on_device && !dlpack_wrap(on_device, &output->tensor, &managed, error))
        return false;
    *tensor = managed ? (ingot_tensor){INGOT_ON_DEVICE, .data = managed} : output->tensor;
    if (!managed)
        output->memory = NULL;
    output->is_ready = false;
    return true;
}

ingot_status ingot_get_output(ingot_context *context, size_t index, ingot_tensor *tensor)
{
    struct error error = {0};
    if (!check_ready(context, index, tensor, &error))
        return api_fail(&error);
    const struct device_tensor *on_device = output_on_device(context, index);
    if (on_device)
        return api_refuse(INGOT_BAD_ARGUMENT, "output '%s' is on %s; see <ingot/dlpack.h>",
                          context->base.ports.outputs[index].name, on_device->device->name);
    *tensor = context->base.outputs[index].tensor;
    return INGOT_OK;
}

ingot_status ingot_take_output(ingot_context *context, size_t index, ingot_tensor *tensor)
{
    struct error error = {0};
    return ingot_get_output(context, index, tensor)
               ?: api_result(take_output(context, index, tensor, &error), &error);
}

ingot_status ingot_take_output_dlpack(ingot_context *context, size_t index, struct DLManagedTensor **tensor)
{
    struct error error = {0};
    ingot_tensor taken = {0};
    if (!check_ready(context, index, tensor, &error))
        return api_fail(&error);
    bool done = !output_on_device(context, index) || take_output(context, index, &taken, &error);
    *tensor = taken.data;
    return api_result(done, &error);
}
