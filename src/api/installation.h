// Puts a program's constants and kernels on its GPUs.
#ifndef INGOT_API_INSTALLATION_H
#define INGOT_API_INSTALLATION_H

#include "api/compile.h"
#include "runtime/offload/installation.h"

struct installer {
    const struct compilation *compilation;
    struct installation *installation;
    struct gpu_stream **streams; // by placement and device; closed with the compilation's scratch
};

// The installation lives, with what it holds on the devices, as long as the compilation's arena.
struct installer start_installation(const struct compilation *compilation, const struct placing *placing);

// For the planner. `argument` is a `struct installer *`.
int install_constant(void *argument, int placement, const void *data, size_t bytes);

// Compiles the steps for each device, adding to the counts, and waits for the constants to arrive.
void finish_installation(const struct installer *installer, const struct program *program,
                         struct jit_result *counts);

#endif
