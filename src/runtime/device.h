// A GPU, as the runtime and the code generator see it. src/gpu/ has the implementations.
//
// A device lasts as long as the process, and any thread may call it. A queue, and its events, serve one
// thread at a time. Work on a queue runs in order, and may not have started when the call returns.
#ifndef INGOT_RUNTIME_DEVICE_H
#define INGOT_RUNTIME_DEVICE_H

#include "base/types.h"
#include "os/file.h"

enum device_kind { DEVICE_CUDA, DEVICE_OPENCL };

// A device that allows a block or a kernel less than these is left out.
enum { LEAST_THREADS = 16, LEAST_ARGUMENT_BYTES = 1024 };

// `memory` is a whole allocation: a CUdeviceptr, which anyone may have allocated, or a cl_mem.
struct device_address {
    void *memory;
    int64_t offset; // in bytes
};

// Host memory that the device copies directly.
struct pinned {
    void *data, *handle;
};

// A kernel's parameters are the memories, then the block of numbers as one struct.
struct device_launch {
    void *kernel;
    int64_t blocks;
    int threads; // of a block
    int memory_count;
    void *const *memories;
    struct bytes numbers;
};

struct device_kernel {
    void *handle;
    int most_threads; // of a block; its registers may allow fewer than the device does
};

// What a compiler leaves, in the arena that it was given. Any part may be empty.
struct device_binary {
    struct bytes code;
    const char *assembly, *log;
};

struct device {
    enum device_kind kind;
    int index;            // among those of its kind
    const char *name;     // "cuda:0"
    const char *product;  // "NVIDIA H100 PCIe"
    const char *compiler; // with its version and target: all that a binary depends on but its source
    int64_t memory_bytes, l2_bytes;
    int processors;     // multiprocessors, or compute units
    int most_threads;   // of a block
    int argument_bytes; // the most that a kernel takes
    bool has_float64;
    bool is_cpu;         // an OpenCL driver that runs kernels on the host's cores
    const char *refusal; // why it runs nothing, or NULL
    const struct device_calls *calls;
    void *state;
};

// What frees accepts NULL. Memory must not be freed while queued work uses it.
struct device_calls {
    // Aligned to 256 bytes. A size of 0 is allowed. Fails with INGOT_NO_MEMORY and the sizes.
    bool (*allocate)(const struct device *device, size_t bytes, void **memory, struct error *error);
    void (*free)(const struct device *device, void *memory);
    bool (*pin)(const struct device *device, size_t bytes, struct pinned *pinned, struct error *error);
    void (*unpin)(const struct device *device, struct pinned pinned);

    // A queue of CUDA's is a CUstream that does not wait for the default stream.
    bool (*create_queue)(const struct device *device, void **queue, struct error *error);
    void (*free_queue)(const struct device *device, void *queue);
    bool (*finish)(const struct device *device, void *queue, struct error *error);

    // The host's memory is in use until the queue has got past the copy. `bytes` is not 0.
    bool (*upload)(const struct device *device, void *queue, struct device_address to, const void *from,
                   size_t bytes, struct error *error);
    bool (*download)(const struct device *device, void *queue, void *to, struct device_address from,
                     size_t bytes, struct error *error);
    bool (*copy)(const struct device *device, void *queue, struct device_address to,
                 struct device_address from, size_t bytes, struct error *error); // within the device
    bool (*launch)(const struct device *device, void *queue, const struct device_launch *launch,
                   struct error *error);

    // An event happens when the work queued before it is done. `*event` is NULL, or an event to use again.
    bool (*record)(const struct device *device, void *queue, void **event, struct error *error);
    bool (*wait)(const struct device *device, void *event, struct error *error);
    // By the device's clock, between two events that have happened.
    bool (*seconds_between)(const struct device *device, void *first, void *second, double *seconds,
                            struct error *error);
    void (*free_event)(const struct device *device, void *event);

    // Only inside try_call(); they throw on failure. A module and its kernels last as long as `keep`.
    // `load` returns NULL if the device does not accept the code.
    void *(*compile)(const struct device *device, struct arena *keep, const char *source, struct arena *arena,
                     struct device_binary *binary);
    void *(*load)(const struct device *device, struct arena *keep, struct bytes code);
    struct device_kernel (*find_kernel)(const struct device *device, struct arena *keep, void *module,
                                        const char *name);
};

#endif
