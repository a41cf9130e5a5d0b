// The calls of <ingot/dlpack.h> that need no context.
#include <ingot/dlpack.h>

#include "gpu/devices.h"
#include "gpu/offload/dlpack.h"
#include "image/loader.h"
#include "memory/public.h"
#include "memory/quota.h"
#include "runtime/tensor_checks.h"

ingot_status ingot_dlpack_describe(const struct DLManagedTensor *from, ingot_tensor *to, const char **device)
{
    if (!from || !to || !device)
        return api_refuse(INGOT_BAD_ARGUMENT, "the tensor or a place for its description is NULL");
    struct error error = {0};
    struct device_tensor tensor;
    if (!dlpack_read(from, "tensor", "from", to, &tensor, &error))
        return api_fail(&error);
    to->data = NULL;
    *device = tensor.device ? tensor.device->name : NULL;
    return INGOT_OK;
}

ingot_status ingot_dlpack_download(const struct DLManagedTensor *from, ingot_tensor *to)
{
    if (!from || !to)
        return api_refuse(INGOT_BAD_ARGUMENT, "the tensor or the place for its copy is NULL");
    struct error error = {0};
    struct device_tensor tensor;
    if (!dlpack_read(from, "tensor", "from", to, &tensor, &error))
        return api_fail(&error);
    to->data = public_alloc(tensor.capacity);
    if (!to->data)
        fail_to_allocate(&error, tensor.capacity, "a tensor");
    else if (dlpack_await_producers(tensor.device, &error) &&
             device_tensor_read(&tensor, to->data, tensor.capacity, &error))
        return INGOT_OK;
    ingot_free(to->data);
    to->data = NULL;
    return api_fail(&error);
}

ingot_status ingot_batch_take_dlpack(ingot_batch *batch, struct DLManagedTensor **images)
{
    if (!batch || !images)
        return api_refuse(INGOT_BAD_ARGUMENT, "the batch or the place for its images is NULL");
    *images = NULL;
    struct error error = {0};
    struct device_tensor *tensor = batch_device_tensor(batch);
    return !tensor->device || dlpack_wrap(tensor, &batch->images, images, &error) ? INGOT_OK
                                                                                  : api_fail(&error);
}

ingot_status ingot_dlpack_upload(const ingot_tensor *from, const char *device, struct DLManagedTensor **to)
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
    struct device_tensor tensor = {.device = list.devices[0]};
    if (device_tensor_reserve(&tensor, bytes, &error) &&
        device_tensor_write(&tensor, from->data, bytes, &error) && dlpack_wrap(&tensor, from, to, &error))
        return INGOT_OK;
    device_tensor_clear(&tensor);
    return api_fail(&error);
}
