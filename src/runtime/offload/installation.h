// What a program keeps on its GPUs. Like the program, it does not change once it is made.
#ifndef INGOT_RUNTIME_OFFLOAD_INSTALLATION_H
#define INGOT_RUNTIME_OFFLOAD_INSTALLATION_H

#include "base/arena.h"
#include "runtime/gpu/launch.h"

// One device's part.
struct residence {
    const struct device *device;
    LIST(void *) constants;        // by a constant buffer's index
    const struct gpu_code **codes; // by kernel id
};

struct installed_placement {
    int device_count;
    struct residence *residences;
};

struct installation {
    const struct installed_placement *placements; // by their numbers, so the first is unused
    int widest;                                   // the most devices that one has
};

#endif
