// Compiles CUDA with NVRTC, which needs no GPU. All of this runs inside try_call().
#ifndef INGOT_GPU_DRIVERS_NVRTC_H
#define INGOT_GPU_DRIVERS_NVRTC_H

#include "gpu/drivers/cuda_api.h"

struct nvrtc {
    struct nvrtc_api api;
    int major, minor;
    // "sm_NN", the GPU's own; or else an earlier "compute_NN", whose PTX the driver compiles; or NULL.
    const char *target;
};

// The newest that can compile for sm_<architecture>, among those whose cubins a driver of that major version
// can load; among all if it is 0. Failing that, the newest, with no target. Returns NULL, and sets
// `*problem`, if there is none at all.
const struct nvrtc *nvrtc_open(struct arena *arena, int driver_major, int architecture, const char **problem);

const char *nvrtc_describe(const struct nvrtc *nvrtc, struct arena *arena);

// The code is a cubin, or PTX. A cubin's log has each kernel's registers and spills.
struct device_binary nvrtc_compile(const struct nvrtc *nvrtc, struct arena *arena, const char *source);

#endif
