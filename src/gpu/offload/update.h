// Writes slices into caches on a GPU, as the CPU's update kernel does, and undoes those of a run that fails.
#ifndef INGOT_GPU_OFFLOAD_UPDATE_H
#define INGOT_GPU_OFFLOAD_UPDATE_H

#include "gpu/launch/launch.h"
#include "runtime/executor/state.h"

// What the updates on one stream have written over. It starts as {0}.
struct device_journal {
    struct region saved;
    size_t saved_bytes;
    struct saved_rows *last;
};

bool run_update(struct executor *executor, const struct step *step, struct gpu_stream *stream,
                const struct gpu_code *code, struct device_journal *journal, struct error *error);

// Empties it. Unless the run is kept, it first puts back what was saved, and waits for that.
void device_journal_settle(struct device_journal *journal, struct gpu_stream *stream, bool keeps);

#endif
