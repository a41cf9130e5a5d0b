// A context's inputs and outputs that are on a GPU. A run uses them in place where its program allows, and
// otherwise they go by way of the host.
#ifndef INGOT_API_DEVICE_TENSORS_H
#define INGOT_API_DEVICE_TENSORS_H

#include "api/context.h"

// The caller's tensor for an output.
struct room {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
};

struct device_tensors {
    const struct device *keeper;  // of the outputs that have not been set, or NULL
    struct device_tensor *fed;    // for each input
    struct device_tensor *inputs; // for each of the running program's
    struct device_tensor *outputs;
    struct room *rooms;
};

// Gives the context its device_tensors, if it has none.
bool device_tensors_start(ingot_context *context, struct error *error);

// Waits for what other libraries have queued on the device.
bool wait_for_others(const struct device *device, struct error *error);

// The rest do nothing for a context that has no device_tensors.
void device_tensors_free(ingot_context *context);
void device_tensors_reset(ingot_context *context);

// The steps of a run. A variant may be chosen by the contents of any input, so that needs them all on the
// host.
bool device_tensors_begin(ingot_context *context, struct error *error);
bool device_tensors_fetch_all(ingot_context *context, struct error *error);
bool device_tensors_bind(ingot_context *context, const struct variant *variant, struct device_group *group,
                         struct error *error); // `device group` may be NULL
bool device_tensors_deliver(ingot_context *context, struct error *error);

// In dlpack.c.
bool dlpack_has_type(ingot_type type);

#endif
