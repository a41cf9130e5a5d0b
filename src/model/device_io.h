// A context's inputs and outputs that are on a GPU. A run uses them in place where its program allows, and
// otherwise they go by way of the host.
#ifndef INGOT_MODEL_DEVICE_IO_H
#define INGOT_MODEL_DEVICE_IO_H

#include "model/context.h"

// The type and shape of the caller's tensor for an output.
struct given_output {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
};

struct device_io {
    const struct device *keeper;  // of the outputs that have not been set, or NULL
    struct device_tensor *fed;    // for each input
    struct device_tensor *inputs; // for each of the running program's
    struct device_tensor *outputs;
    struct device_tensor *states;   // for each output. One that is not `written` is on the host
    struct device_group *unsettled; // that has made a stream's run, or NULL
    struct given_output given[];
};

bool device_io_start(ingot_context *context, struct error *error); // unless the context has one

// The rest do nothing for a context that has none.
void device_io_free(ingot_context *context);
void device_io_reset(ingot_context *context);

// The steps of a run. A variant may be chosen by the contents of any input, so that needs them all on the
// host. `group` may be NULL.
bool device_io_begin(ingot_context *context, struct error *error);
bool device_io_fetch_all(ingot_context *context, struct error *error);
bool device_io_bind(ingot_context *context, const struct variant *variant, struct device_group *group,
                    struct error *error);
bool device_io_deliver(ingot_context *context, struct error *error);

#endif
