// Times the work on one queue by the device's clock, and gives it to the profiler.
#ifndef INGOT_GPU_OFFLOAD_TIMER_H
#define INGOT_GPU_OFFLOAD_TIMER_H

#include "gpu/launch/stream.h"
#include "trace/trace.h"

// Starts as {0}.
struct timer {
    struct timed *items; // made when a profiler first wants them
    int count;
    struct clock_mark started;
};

// Around the calls that queue a kernel or a copy. `record` has its name or kernel, its type and its level.
bool timer_begin(struct timer *timer, const struct gpu_stream *stream, struct error *error);
bool timer_end(struct timer *timer, const struct gpu_stream *stream, struct trace_record record,
               struct device_work work, struct error *error);

// Waits for what was timed, and records it.
bool timer_flush(struct timer *timer, const struct gpu_stream *stream, struct error *error);

void timer_free(struct timer *timer, const struct device *device);

#endif
