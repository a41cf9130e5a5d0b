// Compiles CUDA with NVRTC, which needs no GPU. All of this runs inside try_call().
#ifndef INGOT_GPU_DRIVERS_NVRTC_H
#define INGOT_GPU_DRIVERS_NVRTC_H

#include "gpu/drivers/cuda_api.h"

struct nvrtc {
    struct nvrtc_api api;
    int major, minor;
};

// The newest whose cubins a driver of that major version can load; any if it is 0. Returns NULL, and sets
// `*problem`, if there is none.
const struct nvrtc *nvrtc_open(struct arena *arena, int driver_major, const char **problem);

// What to compile for, to run on sm_<architecture>: "sm_NN" of its generation; or else an earlier
// "compute_NN", whose PTX the driver compiles; or NULL.
const char *nvrtc_target(const struct nvrtc *nvrtc, struct arena *arena, int architecture);

const char *nvrtc_describe(const struct nvrtc *nvrtc, struct arena *arena, const char *target);

// The code is a cubin, or PTX. A cubin's log has each kernel's registers and spills.
struct device_binary nvrtc_compile(const struct nvrtc *nvrtc, struct arena *arena, const char *target,
                                   const char *source);

#endif
