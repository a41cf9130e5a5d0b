// A stream's states that are on a GPU. The context keeps their shapes, and memory on the host that is not
// touched until a run has to read them there.
#ifndef INGOT_MODEL_DEVICE_STATE_H
#define INGOT_MODEL_DEVICE_STATE_H

#include "model/device_io.h"

// After device_io_bind(), and before context_bind().
bool device_states_bind(ingot_context *context, const struct variant *variant, struct device_group *group,
                        struct error *error);

// The rest do nothing for a context that has no device_io.
bool device_states_fetch(ingot_context *context, struct error *error); // brings them all to the host
void device_states_settle(ingot_context *context, bool keeps);         // before the context's own are
void device_states_reset(ingot_context *context);

#endif
