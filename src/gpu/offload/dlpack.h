// Device tensors to and from DLPack's description of them.
#ifndef INGOT_GPU_OFFLOAD_DLPACK_H
#define INGOT_GPU_OFFLOAD_DLPACK_H

#include "gpu/offload/device_tensor.h"

struct DLManagedTensor;

bool dlpack_has_type(ingot_type type);

// Checks a caller's tensor. The data of `form` is the device's handle. `what` and `name` are for messages.
bool dlpack_read(const struct DLManagedTensor *managed, const char *what, const char *name,
                 ingot_tensor *form, struct device_tensor *tensor, struct error *error);

// Waits for what the makers of callers' tensors have queued on the device.
bool dlpack_await_producers(const struct device *device, struct error *error);

// On success it has taken over the tensor's memory, until the result's deleter is called.
bool dlpack_wrap(struct device_tensor *tensor, const ingot_tensor *form, struct DLManagedTensor **managed,
                 struct error *error);
void dlpack_delete(struct DLManagedTensor *managed);

#endif
