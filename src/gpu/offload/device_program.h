// What a program keeps on its GPUs. Like the program, it does not change once it is made.
#ifndef INGOT_GPU_OFFLOAD_DEVICE_PROGRAM_H
#define INGOT_GPU_OFFLOAD_DEVICE_PROGRAM_H

#include "base/arena.h"
#include "gpu/launch/launch.h"

// One device's part.
struct device_module {
    const struct device *device;
    LIST(void *) constants;        // by a constant buffer's index
    const struct gpu_code **codes; // by kernel id
};

struct device_placement {
    int device_count;
    struct device_module *modules;
};

struct device_program {
    const struct device_placement *placements; // by their numbers, so the first is unused
    int widest;                                // the most devices that one has
    int64_t constant_bytes;                    // on the first device of each placement, together
};

#endif
