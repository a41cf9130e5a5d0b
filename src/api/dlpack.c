// The calls of <ingot/dlpack.h>.
#include <ingot/dlpack.h>

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/device_tensors.h"
#include "base/status.h"
#include "compiler/placements.h"
#include "gpu/devices.h"
#include "image/loader.h"
#include "model/options.h"

// DLPack's codes that are newer than the oldest header in use.
enum { DL_BOOL = 6, DL_E4M3FN = 10, DL_E4M3FNUZ, DL_E5M2, DL_E5M2FNUZ, DL_E8M0 };

static const DLDataType data_types[TYPE_COUNT] = {
    [INGOT_FLOAT16] = {kDLFloat, 16, 1},
    [INGOT_FLOAT32] = {kDLFloat, 32, 1},
    [INGOT_FLOAT64] = {kDLFloat, 64, 1},
    [INGOT_BFLOAT16] = {kDLBfloat, 16, 1},
    [INGOT_INT8] = {kDLInt, 8, 1},
    [INGOT_INT16] = {kDLInt, 16, 1},
    [INGOT_INT32] = {kDLInt, 32, 1},
    [INGOT_INT64] = {kDLInt, 64, 1},
    [INGOT_UINT8] = {kDLUInt, 8, 1},
    [INGOT_UINT16] = {kDLUInt, 16, 1},
    [INGOT_UINT32] = {kDLUInt, 32, 1},
    [INGOT_UINT64] = {kDLUInt, 64, 1},
    [INGOT_BOOL] = {DL_BOOL, 8, 1},
    [INGOT_FLOAT8_E8M0] = {DL_E8M0, 8, 1},
    [INGOT_FLOAT8_E4M3FN] = {DL_E4M3FN, 8, 1},
    [INGOT_FLOAT8_E4M3FNUZ] = {DL_E4M3FNUZ, 8, 1},
    [INGOT_FLOAT8_E5M2] = {DL_E5M2, 8, 1},
    [INGOT_FLOAT8_E5M2FNUZ] = {DL_E5M2FNUZ, 8, 1},
};

bool dlpack_has_type(ingot_type type)
{
    return (unsigned)type < TYPE_COUNT && data_types[type].lanes;
}

// ---- The caller's tensors ----

static ingot_type type_of(DLDataType given)
{
    for (int type = 0; type < TYPE_COUNT; type++)
        if (given.lanes == 1 && memcmp(&data_types[type], &given, sizeof given) == 0)
            return type;
    return INGOT_UNDEFINED;
}

static bool is_dense(const DLTensor *tensor)
{
    int64_t stride = 1;
    for (int axis = tensor->ndim - 1; axis >= 0 && tensor->strides; stride *= tensor->shape[axis--])
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != stride)
            return false;
    return true;
}

static bool open_device(DLDevice where, const struct device **device, struct error *error)
{
    if (where.device_type != kDLCUDA && where.device_type != kDLOpenCL)
        return fail(error, INGOT_BAD_INPUT,
                    "expected a tensor on a CUDA or OpenCL device, got DLPack's kind %d",
                    (int)where.device_type);
    char name[32];
    snprintf(name, sizeof name, "%s:%d",
             gpu_kind_name(where.device_type == kDLCUDA ? DEVICE_CUDA : DEVICE_OPENCL), where.device_id);
    struct gpu_list list;
    if (!gpu_open(name, &list, error))
        return false;
    *device = list.devices[0];
    return true;
}

// The tensor's data is the device's handle.
static bool read_tensor(const DLManagedTensor *managed, const char *what, const char *name,
                        ingot_tensor *tensor, struct device_tensor *device_tensor, struct error *error)
{
    const DLTensor *given = &managed->dl_tensor;
    *tensor = (ingot_tensor){type_of(given->dtype), given->ndim, given->shape, given->data};
    *device_tensor =
        (struct device_tensor){.address = {given->data, (int64_t)given->byte_offset}, .callers = true};
    if (!tensor->type)
        return fail(error, INGOT_BAD_INPUT,
                    "%s '%s': no element type has DLPack's code %d, %d bits and %d lanes", what, name,
                    given->dtype.code, given->dtype.bits, given->dtype.lanes);
    if (!check_tensor(tensor, what, name, &device_tensor->capacity, error))
        return false;
    if (device_tensor->capacity && !is_dense(given))
        return fail(error, INGOT_BAD_INPUT, "%s '%s': a tensor on a GPU must be contiguous", what, name);
    if (((uintptr_t)given->data + given->byte_offset) % type_size(tensor->type) != 0)
        return fail(error, INGOT_BAD_INPUT, "%s '%s': the data is not aligned to its elements", what, name);
    return open_device(given->device, &device_tensor->device, error) ||
           error_context(error, "%s '%s'", what, name);
}

ingot_status ingot_set_input_dlpack(ingot_context *context, const char *name, const DLManagedTensor *tensor)
{
    ptrdiff_t index = 0;
    ingot_status status = unset_input(context, name, tensor, &index);
    if (status != INGOT_OK)
        return status;
    struct error error = {0};
    ingot_tensor described;
    struct device_tensor device_tensor;
    if (!read_tensor(tensor, "input", name, &described, &device_tensor, &error) ||
        !device_tensors_start(context, &error))
        return api_fail(&error);
    status = ingot_set_input(context, name, &described);
    if (status == INGOT_OK)
        context->device_tensors->fed[index] = device_tensor;
    return status;
}

ingot_status ingot_set_output_dlpack(ingot_context *context, const char *name, const DLManagedTensor *tensor)
{
    ingot_status status = ingot_set_output(context, name, NULL);
    if (status != INGOT_OK || !tensor)
        return status;
    struct error error = {0};
    ingot_tensor described;
    struct device_tensor device_tensor;
    if (!read_tensor(tensor, "output", name, &described, &device_tensor, &error) ||
        !device_tensors_start(context, &error))
        return api_fail(&error);
    ptrdiff_t index =
        (const ingot_port *)map_get_name(&context->model->output_names, name) - context->model->outputs;
    struct room *room = &context->device_tensors->rooms[index];
    for (int axis = 0; axis < described.rank; axis++)
        room->shape[axis] = described.shape[axis];
    room->tensor = (ingot_tensor){described.type, described.rank, room->shape, NULL};
    context->device_tensors->outputs[index] = device_tensor;
    return INGOT_OK;
}

ingot_status ingot_dlpack_describe(const DLManagedTensor *from, ingot_tensor *to, const char **device)
{
    if (!from || !to || !device)
        return api_refuse(INGOT_BAD_ARGUMENT, "the tensor or a place for its description is NULL");
    struct error error = {0};
    struct device_tensor device_tensor;
    if (!read_tensor(from, "tensor", "from", to, &device_tensor, &error))
        return api_fail(&error);
    to->data = NULL;
    *device = device_tensor.device ? device_tensor.device->name : NULL;
    return INGOT_OK;
}

ingot_status ingot_dlpack_download(const DLManagedTensor *from, ingot_tensor *to)
{
    if (!from || !to)
        return api_refuse(INGOT_BAD_ARGUMENT, "the tensor or the place for its copy is NULL");
    struct error error = {0};
    struct device_tensor device_tensor;
    if (!read_tensor(from, "tensor", "from", to, &device_tensor, &error))
        return api_fail(&error);
    to->data = public_alloc(device_tensor.capacity);
    if (!to->data)
        fail_to_allocate(&error, device_tensor.capacity, "a tensor");
    else if (wait_for_others(device_tensor.device, &error) &&
             device_tensor_read(&device_tensor, to->data, device_tensor.capacity, &error))
        return INGOT_OK;
    ingot_free(to->data);
    to->data = NULL;
    return api_fail(&error);
}

// ---- Ingot's tensors ----

struct owned {
    DLManagedTensor managed;
    struct device_tensor device_tensor;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
};

static void delete_owned(DLManagedTensor *managed)
{
    struct owned *owned = managed->manager_ctx;
    device_tensor_clear(&owned->device_tensor);
    free(owned);
}

// On success it has taken over the device_tensor's memory.
static bool hand_over(struct device_tensor *device_tensor, const ingot_tensor *form, DLManagedTensor **tensor,
                      struct error *error)
{
    struct owned *owned = malloc(sizeof *owned);
    if (!owned)
        return fail_no_memory(error);
    int64_t stride = 1;
    for (int axis = form->rank - 1; axis >= 0; stride *= form->shape[axis--]) {
        owned->shape[axis] = form->shape[axis];
        owned->strides[axis] = stride;
    }
    const struct device *device = device_tensor->device;
    owned->device_tensor = *device_tensor;
    owned->managed =
        (DLManagedTensor){{.data = device_tensor->address.memory,
                           .device = {device->kind == DEVICE_CUDA ? kDLCUDA : kDLOpenCL, device->index},
                           .ndim = form->rank,
                           .dtype = data_types[form->type],
                           .shape = owned->shape,
                           .strides = owned->strides},
                          owned,
                          delete_owned};
    *device_tensor = (struct device_tensor){0};
    *tensor = &owned->managed;
    return true;
}

ingot_status ingot_keep_outputs_on_device(ingot_context *context, int keep)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    const char *names = gpu_of_options(&context->model->options);
    if (keep && !names)
        return api_refuse(INGOT_BAD_ARGUMENT,
                          "the model was loaded for the CPU, so no GPU can keep its outputs");
    struct error error = {0};
    struct gpu_list list = {0};
    if (!device_tensors_start(context, &error) || (keep && !gpu_open(names, &list, &error)))
        return api_fail(&error);
    context->device_tensors->keeper = list.devices[0];
    return INGOT_OK;
}

ingot_status ingot_take_output_dlpack(ingot_context *context, size_t index, DLManagedTensor **tensor)
{
    ingot_status status = check_output_ready(context, index, tensor);
    if (status != INGOT_OK)
        return status;
    *tensor = NULL;
    struct device_tensor *device_tensor =
        context->device_tensors ? &context->device_tensors->outputs[index] : NULL;
    if (!device_tensor || !device_tensor->device)
        return INGOT_OK;
    if (device_tensor->callers)
        return api_refuse(INGOT_BAD_ARGUMENT, "output '%s' is already in the caller's memory",
                          context->model->outputs[index].name);
    struct error error = {0};
    if (!hand_over(device_tensor, &context->outlets[index].tensor, tensor, &error))
        return api_fail(&error);
    context->outlets[index].ready = false;
    return INGOT_OK;
}

ingot_status ingot_batch_take_dlpack(ingot_batch *batch, DLManagedTensor **images)
{
    if (!batch || !images)
        return api_refuse(INGOT_BAD_ARGUMENT, "the batch or the place for its images is NULL");
    *images = NULL;
    struct error error = {0};
    struct device_tensor *device_tensor = batch_device_tensor(batch);
    return !device_tensor->device || hand_over(device_tensor, &batch->images, images, &error)
               ? INGOT_OK
               : api_fail(&error);
}

ingot_status ingot_dlpack_upload(const ingot_tensor *from, const char *device, DLManagedTensor **to)
{
    if (!from || !device || !to)
        return api_refuse(INGOT_BAD_ARGUMENT, "the tensor, the device or the place for the copy is NULL");
    struct error error = {0};
    struct gpu_list list;
    size_t bytes = 0;
    if (!check_tensor(from, "tensor", "from", &bytes, &error) || !gpu_open(device, &list, &error))
        return api_fail(&error);
    if (list.count != 1)
        return api_refuse(INGOT_BAD_ARGUMENT, "expected one device for a tensor, got '%s'", device);
    if (!dlpack_has_type(from->type))
        return api_refuse(INGOT_BAD_INPUT, "DLPack cannot describe a tensor of %s", type_name(from->type));
    struct device_tensor device_tensor = {.device = list.devices[0]};
    if (device_tensor_reserve(&device_tensor, bytes, &error) &&
        device_tensor_write(&device_tensor, from->data, bytes, &error) &&
        hand_over(&device_tensor, from, to, &error))
        return INGOT_OK;
    device_tensor_clear(&device_tensor);
    return api_fail(&error);
}
