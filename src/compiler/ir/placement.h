// Where nodes run and values live. A placement is named by its place in the module's list.
#ifndef INGOT_COMPILER_IR_PLACEMENT_H
#define INGOT_COMPILER_IR_PLACEMENT_H

#include <string.h>

#include "base/map.h"
#include "runtime/device.h"
#include "runtime/host.h"

// The host, which has no devices, or GPUs of one kind that share the batch.
struct placement {
    const char *name; // such as "cuda:0,1"
    int device_count;
    const struct device *const *devices;
};

// An ONNX node that runs on the host although a GPU was asked for.
struct fallback {
    const char *node, *op, *reason;
};

// How a value is shared among a placement's devices. Along `axis` it has outer * batch * inner elements, so
// that position i belongs to row i / inner % batch.
struct batch_split {
    int axis;
    const struct dim *inner; // NULL if all the positions along that axis hold the same
};

struct placing {
    LIST(struct placement) placements; // empty if all is on the host, and otherwise the host's first
    int device;                        // where the model's nodes run, if they can and are not pinned
    struct map pins;                   // an ONNX node's name -> its placement, as a `const int *`

    // Set by the passes.
    bool is_done;
    LIST(struct fallback) fallbacks; // an ONNX node may be there more than once
    const struct dim *batch;         // the symbol that is split, or NULL
};

static inline const char *placement_name(const struct placing *placing, int placement)
{
    return placement == ON_HOST ? "cpu" : placing->placements.items[placement].name;
}

static inline bool is_batch_name(const char *name)
{
    return strcasestr(name, "batch") != NULL;
}

// Whether some placement has several devices.
static inline bool placing_splits(const struct placing *placing)
{
    for (int i = 0; i < placing->placements.count; i++)
        if (placing->placements.items[i].device_count > 1)
            return true;
    return false;
}

#endif
