// Reads and makes DLPack's structs.
#include "gpu/offload/dlpack.h"

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/devices.h"
#include "runtime/tensor_checks.h"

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

bool dlpack_read(const DLManagedTensor *managed, const char *what, const char *name, ingot_tensor *form,
                 struct device_tensor *tensor, struct error *error)
{
    if (!managed)
        return fail(error, INGOT_BAD_ARGUMENT, "%s '%s': the tensor is NULL", what, name);
    const DLTensor *given = &managed->dl_tensor;
    *form = (ingot_tensor){type_of(given->dtype), given->ndim, given->shape, given->data};
    *tensor = (struct device_tensor){.address = {given->data, (int64_t)given->byte_offset}, .callers = true};
    if (!form->type)
        return fail(error, INGOT_BAD_INPUT,
                    "%s '%s': no element type has DLPack's code %d, %d bits and %d lanes", what, name,
                    given->dtype.code, given->dtype.bits, given->dtype.lanes);
    if (!check_tensor(form, what, name, &tensor->capacity, error))
        return false;
    if (tensor->capacity && !is_dense(given))
        return fail(error, INGOT_BAD_INPUT, "%s '%s': a tensor on a GPU must be contiguous", what, name);
    if (((uintptr_t)given->data + given->byte_offset) % type_size(form->type) != 0)
        return fail(error, INGOT_BAD_INPUT, "%s '%s': the data is not aligned to its elements", what, name);
    return open_device(given->device, &tensor->device, error) || error_context(error, "%s '%s'", what, name);
}

bool dlpack_await_producers(const struct device *device, struct error *error)
{
    void *const legacy_stream = (void *)1; // CU_STREAM_LEGACY
    return device->kind != DEVICE_CUDA || device->calls->finish(device, legacy_stream, error);
}

// ---- Ingot's tensors ----

struct owned {
    DLManagedTensor managed;
    struct device_tensor tensor;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
};

static void delete_owned(DLManagedTensor *managed)
{
    struct owned *owned = managed->manager_ctx;
    device_tensor_clear(&owned->tensor);
    free(owned);
}

bool dlpack_wrap(struct device_tensor *tensor, const ingot_tensor *form, DLManagedTensor **managed,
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
    const struct device *device = tensor->device;
    owned->tensor = *tensor;
    owned->managed =
        (DLManagedTensor){{.data = tensor->address.memory,
                           .device = {device->kind == DEVICE_CUDA ? kDLCUDA : kDLOpenCL, device->index},
                           .ndim = form->rank,
                           .dtype = data_types[form->type],
                           .shape = owned->shape,
                           .strides = owned->strides},
                          owned,
                          delete_owned};
    *tensor = (struct device_tensor){0};
    *managed = &owned->managed;
    return true;
}

void dlpack_delete(DLManagedTensor *managed)
{
    managed->deleter(managed);
}
