// A worker runs a program with one device of each placement: an executor, and the offload that serves it.
#ifndef INGOT_GPU_OFFLOAD_WORKER_H
#define INGOT_GPU_OFFLOAD_WORKER_H

#include "gpu/offload/device_program.h"
#include "gpu/offload/device_tensor.h"
#include "gpu/offload/timer.h"
#include "gpu/offload/update.h"

// Its use of one device.
struct device_queue {
    const struct device_module *module;
    struct gpu_stream stream;
    struct timer timer;
    struct device_journal journal;
};

struct worker {
    struct offload offload;
    struct executor *executor;
    struct device_queue *queues; // by placement
    int queue_count;
    const struct step **downloads; // by buffer: the one that takes all of it to an output, or NULL

    // For the next run: one for each of the program's inputs and outputs, or both NULL.
    struct device_tensor *inputs, *outputs;
};

// Takes the `number`th device of each placement. `worker` starts as {0}, and is closed even on failure.
bool worker_open(struct worker *worker, const struct program *program,
                 const struct device_program *device_program, int number, struct pool *pool,
                 struct quota *quota, struct error *error);
void worker_close(struct worker *worker);

// As executor_run(). The devices are idle when it returns, also on failure.
bool worker_run(struct worker *worker, output_provider *provide, void *argument, struct error *error);

// Keeps what the last run wrote over in place on a GPU, or undoes it.
void worker_settle(struct worker *worker, bool keeps);

#endif
