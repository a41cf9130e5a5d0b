// An input or output that is on a GPU before or after a run.
#ifndef INGOT_RUNTIME_OFFLOAD_RESIDENT_H
#define INGOT_RUNTIME_OFFLOAD_RESIDENT_H

#include "runtime/device.h"

// Starts as {0}, which stands for the host.
struct resident {
    const struct device *device;
    struct device_address address;
    size_t capacity; // the bytes of the caller's tensor, or of memory of its own
    bool callers;
    bool written; // an output: the run has put it there, and not on the host
};

// For an output that is not the caller's. Its contents are lost.
bool resident_reserve(struct resident *resident, size_t bytes, struct error *error);
void resident_clear(struct resident *resident); // frees its own memory

// These wait for the copy.
bool resident_read(const struct resident *resident, void *to, size_t bytes, struct error *error);
bool resident_write(const struct resident *resident, const void *from, size_t bytes, struct error *error);

#endif
