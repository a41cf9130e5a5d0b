// A device group runs a program that uses GPUs. It has a worker for each device that shares the batch, and
// they work at the same time. Like an executor, it serves one thread at a time.
#ifndef INGOT_GPU_OFFLOAD_DEVICE_GROUP_H
#define INGOT_GPU_OFFLOAD_DEVICE_GROUP_H

#include "gpu/offload/device_program.h"
#include "gpu/offload/device_tensor.h"
#include "runtime/executor.h"

struct device_group;

// All four outlive the device group. NULL on failure.
struct device_group *device_group_create(const struct program *program,
                                         const struct device_program *device_program, struct pool *pool,
                                         struct quota *quota, struct error *error);
void device_group_free(struct device_group *group); // accepts NULL

// As the executor's.
void device_group_release_memory(struct device_group *group);

// Whether a run can read an input where it lies on that device. Its data on the host is then not read.
bool device_group_reads_in_place(const struct device_group *group, int input, const struct device *device);

// The device on which a run can leave an output with no copy by way of the host, or NULL.
const struct device *device_group_writer(const struct device_group *group, int output);

// For the runs that follow: one for each of the program's inputs and outputs. An output that names a device
// may be written there in place of the host's memory, which is provided all the same.
void device_group_set_device_tensors(struct device_group *group, struct device_tensor *inputs,
                                     struct device_tensor *outputs);

// As the executor's. `provide` is called once for each output, by one thread at a time.
bool device_group_bind(struct device_group *group, const ingot_tensor *inputs, struct error *error);
bool device_group_run(struct device_group *group, output_provider *provide, void *argument,
                      struct error *error);
size_t device_group_workspace_bytes(const struct device_group *group);

// Keeps what the last run wrote over in place on a GPU, or undoes it.
void device_group_settle(struct device_group *group, bool keeps);

struct executor *device_group_first_executor(const struct device_group *group);

#endif
