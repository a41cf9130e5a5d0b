// One thread's use of a device: a queue, pinned memory to copy through, and what kernels need beside their
// operands.
#ifndef INGOT_GPU_LAUNCH_STREAM_H
#define INGOT_GPU_LAUNCH_STREAM_H

#include "runtime/device.h"

struct gpu_stream {
    const struct device *device;
    void *queue;

    // The rest is private.
    struct staging {
        struct pinned pinned;
        size_t capacity;
        void *event; // of its last copy
    } staging[2];
    int next_staging;
    void *scratch, *fault;
    size_t scratch_bytes;
    bool may_have_fault;
    void *arguments;
    size_t argument_bytes;
};

// Close it even if opening fails. Closing waits for the queue, and accepts {0}.
bool gpu_stream_open(struct gpu_stream *stream, const struct device *device, struct error *error);
void gpu_stream_close(struct gpu_stream *stream);

// These take any host memory, and are done with it on return. So a download waits for the queue.
bool gpu_upload(struct gpu_stream *stream, struct device_address to, const void *from, size_t bytes,
                struct error *error);
bool gpu_download(struct gpu_stream *stream, void *to, struct device_address from, size_t bytes,
                  struct error *error);

// Waits for the queue. If a kernel since the last call met an index out of range, fails as the CPU would, and
// sets `*source` to the program's source to blame. Otherwise that is NONE.
bool gpu_stream_finish(struct gpu_stream *stream, int *source, struct error *error);

// Device memory for the launches queued from now until the next call.
bool gpu_stream_scratch(struct gpu_stream *stream, size_t bytes, void **memory, struct error *error);

#endif
