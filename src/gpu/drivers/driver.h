// What the drivers share: loading a library's functions, and wording their failures.
#ifndef INGOT_GPU_DRIVERS_DRIVER_H
#define INGOT_GPU_DRIVERS_DRIVER_H

#include "gpu/devices.h"

// For a table X(name, result, parameters...): a struct of function pointers, and the names to fill it by.
#define DRIVER_POINTER(name, result, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
#define DRIVER_NAME(name, ...) #name,
// For a table X(name, value). The prefix lets a test hold these beside the vendor's own.
#define DRIVER_CONSTANT(name, value) K_##name = (value),

// Opens a library, and fills `pointers` with its functions. The names end with NULL. Returns NULL, or else
// what went wrong.
const char *driver_load(struct arena *arena, const char *file, const char *const *names, void *pointers);

// Gives an empty place for something of the driver's. What it holds is released when `keep` is freed, but not
// in a forked child.
typedef void driver_release(const struct device *device, void *thing);
void **driver_keep(struct arena *keep, const struct device *device, driver_release *release);

// Adds "'<product>' <reason>" to the list's problem.
void driver_leave_out(struct arena *arena, struct gpu_list *found, const char *product, const char *reason);

enum { LEAST_BUFFER_BYTES = 16 }; // no driver allocates 0
bool driver_out_of_memory(const struct device *device, size_t bytes, struct error *error);

// These run once, inside try_call(), with an arena that lasts as long as the process.
void cuda_enumerate(struct arena *arena, struct gpu_list *found);
void opencl_enumerate(struct arena *arena, struct gpu_list *found);

// These, and cuda_offline_device(), run under one lock. They may be called again for a device that is open.
bool cuda_open(const struct device *device, struct error *error);
bool opencl_open(const struct device *device, struct error *error);

// For a device that has a `refusal`. They never call the driver, not even to free.
extern const struct device_calls null_calls;

// A device that compiles for sm_<architecture> and runs nothing. Only inside try_call().
const struct device *cuda_offline_device(struct arena *arena, int architecture);

#endif
