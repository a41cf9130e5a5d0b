// What the OpenCL device's files share.
#ifndef INGOT_GPU_DRIVERS_OPENCL_H
#define INGOT_GPU_DRIVERS_OPENCL_H

#include <pthread.h>

#include "gpu/drivers/opencl_api.h"

struct opencl_state {
    cl_platform_id platform;
    cl_device_id id;
    const char *build_options;
    uint64_t largest_buffer;
    bool keeps_own_binaries;
    // Once it is open:
    cl_context context;
    cl_command_queue mapping_queue;
    pthread_mutex_t launch_lock; // a kernel holds its arguments, whichever thread set them
};

extern struct opencl_api opencl;
extern const struct device_calls opencl_calls;

#endif
