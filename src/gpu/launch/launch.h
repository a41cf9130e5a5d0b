// Launches one step on a GPU, choosing among its kernels by the sizes at hand.
#ifndef INGOT_GPU_LAUNCH_LAUNCH_H
#define INGOT_GPU_LAUNCH_LAUNCH_H

#include "gpu/launch/stream.h"
#include "gpu/launch/support.h"

struct gpu_code; // from gpu_build()

struct gpu_call {
    const struct program *program; // only its buffers' element_bytes are read
    const struct step *step;
    const struct gpu_code *code;
    const int64_t *dims;                  // the values of the program's table
    const struct device_address *buffers; // where each of the program's starts; only the step's are read
    struct device_address packed, bias;   // of a heavy step; `memory` is NULL for none
};

// For all but an update. Queues the step's kernels, and does not wait. gpu_stream_finish() reports their
// faults.
bool gpu_launch(struct gpu_stream *stream, const struct gpu_call *call, struct error *error);

#endif
