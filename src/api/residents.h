// A context's inputs and outputs that are on a GPU. A run uses them in place where its program allows, and
// otherwise they go by way of the host.
#ifndef INGOT_API_RESIDENTS_H
#define INGOT_API_RESIDENTS_H

#include "api/context.h"

// The caller's tensor for an output.
struct room {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
};

struct residents {
    const struct device *keeper; // of the outputs that have not been set, or NULL
    struct resident *fed;        // for each inlet
    struct resident *inputs;     // for each of the running program's
    struct resident *outputs;
    struct room *rooms;
};

// Gives the context its residents, if it has none.
bool residents_start(ingot_context *context, struct error *error);

// Waits for what other libraries have queued on the device.
bool wait_for_others(const struct device *device, struct error *error);

// The rest do nothing for a context that has no residents.
void residents_free(ingot_context *context);
void residents_reset(ingot_context *context);

// The steps of a run. A variant may be chosen by the contents of any input, so that needs them all on the
// host.
bool residents_begin(ingot_context *context, struct error *error);
bool residents_fetch_all(ingot_context *context, struct error *error);
bool residents_bind(ingot_context *context, const struct variant *variant, struct crew *crew,
                    struct error *error); // `crew` may be NULL
bool residents_deliver(ingot_context *context, struct error *error);

// In dlpack.c.
bool dlpack_has_type(ingot_type type);

#endif
