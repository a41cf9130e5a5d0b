// Turns steps into GPU kernels: prints them as CUDA or OpenCL C, then takes each from the disk cache or
// compiles it.
#ifndef INGOT_GPU_CODEGEN_BUILD_H
#define INGOT_GPU_CODEGEN_BUILD_H

#include "codegen/jit.h"
#include "gpu/launch/launch.h"

struct gpu_item {
    const struct step *step; // one that has no gpu_step_obstacle()
    // Set by gpu_build():
    const struct gpu_code *code; // for this device alone
    const char *name;            // a hash of the content of its first kernel
};

// The code lives as long as `arena`. Throws if a step cannot be compiled, so `failure` is NULL.
struct jit_result gpu_build(struct arena *arena, const struct device *device, struct gpu_item *items,
                            int count, struct stage_log *log);

// A step's kernels, without the prelude that makes them CUDA or OpenCL C.
const char *gpu_source(struct arena *arena, const struct step *step);

#endif
