// An input or output that is on a GPU before or after a run.
#ifndef INGOT_GPU_OFFLOAD_DEVICE_TENSOR_H
#define INGOT_GPU_OFFLOAD_DEVICE_TENSOR_H

#include "runtime/device.h"

// Starts as {0}, which stands for the host.
struct device_tensor {
    const struct device *device;
    struct device_address address;
    size_t capacity; // the bytes of the caller's tensor, or of memory of its own
    bool callers;
    bool written; // an output: the run has put it there, and not on the host

    // Of an output that a stream keeps:
    const struct device_tensor *past; // whose memory it takes if it has as many bytes; NULL if it did not
    bool grows;                       // a little in each run
};

// For an output that is not the caller's. Its contents are lost.
bool device_tensor_reserve(struct device_tensor *tensor, size_t bytes, struct error *error);
void device_tensor_clear(struct device_tensor *tensor); // frees its own memory

// These wait for the copy.
bool device_tensor_read(const struct device_tensor *tensor, void *to, size_t bytes, struct error *error);
bool device_tensor_write(const struct device_tensor *tensor, const void *from, size_t bytes,
                         struct error *error);

#endif
