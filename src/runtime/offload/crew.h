// A crew runs a program that uses GPUs. It has a worker for each device that shares the batch, and they work
// at the same time. Like an executor, it serves one thread at a time.
#ifndef INGOT_RUNTIME_OFFLOAD_CREW_H
#define INGOT_RUNTIME_OFFLOAD_CREW_H

#include "runtime/executor.h"
#include "runtime/offload/installation.h"
#include "runtime/offload/resident.h"

struct crew;

// All three outlive the crew. NULL on failure.
struct crew *crew_create(const struct program *program, const struct installation *installation,
                         struct pool *pool, struct error *error);
void crew_free(struct crew *crew); // accepts NULL

// As the executor's.
void crew_supervise(struct crew *crew, struct supervisor *supervisor);
void crew_release_memory(struct crew *crew);

// Whether a run can read an input where it lies on that device. Its data on the host is then not read.
bool crew_reads_in_place(const struct crew *crew, int input, const struct device *device);

// For the runs that follow: one for each of the program's inputs and outputs. An output that names a device
// may be written there in place of the host's memory, which is provided all the same.
void crew_set_residents(struct crew *crew, struct resident *inputs, struct resident *outputs);

// As the executor's. `provide` is called once for each output, by one thread at a time.
enum binding crew_bind(struct crew *crew, const ingot_tensor *inputs, struct error *error);
bool crew_run(struct crew *crew, output_provider *provide, void *argument, struct error *error);
size_t crew_workspace_bytes(const struct crew *crew);

const struct executor *crew_first_executor(const struct crew *crew);

#endif
