// Puts a program's constants and kernels on its GPUs.
#ifndef INGOT_COMPILER_UPLOAD_H
#define INGOT_COMPILER_UPLOAD_H

#include "compiler/compile.h"
#include "gpu/offload/device_program.h"

struct upload {
    const struct compilation *compilation;
    struct device_program *device_program;
    struct gpu_stream **streams; // by placement and device; closed with the compilation's scratch
};

// The device_program lives, with what it holds on the devices, as long as the compilation's arena.
struct upload start_upload(const struct compilation *compilation, const struct placing *placing);

// For the planner. The data is not kept. Returns the constant's number at its placement.
int upload_constant(const struct upload *upload, int placement, const void *data, size_t bytes);

// Compiles the steps for each device, adding to the counts, and waits for the constants to arrive.
void finish_upload(const struct upload *upload, const struct program *program, struct jit_result *counts);

#endif
