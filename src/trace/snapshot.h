// A collected profile: plain, immutable data that points at nothing outside itself.
#ifndef INGOT_TRACE_SNAPSHOT_H
#define INGOT_TRACE_SNAPSHOT_H

#include "trace/trace.h"

enum { NO_PARENT = -1, FIRST_DEVICE_TRACK = 1 << 22 }; // above any of Linux's thread ids

struct profile_event {
    const char *name;                  // equal names in one profile are the same pointer
    const struct trace_kernel *kernel; // or NULL; one pointer for all events of a kernel
    int64_t flops, bytes;              // of this call of the kernel
    const struct trace_memory *memory; // of a run, or NULL
    int64_t begin, end;                // nanoseconds since the profiler started
    int64_t self;                      // nanoseconds that no child covers
    int parent;                        // the index of an earlier event of the thread, or NO_PARENT
    int depth;
    int level;
    int threads;        // that shared a kernel's work
    const char *device; // the GPU that it ran on, or NULL
    int launcher;       // then, the thread that queued it
    int64_t launched;   // and the beginning of the event that did
    ingot_event_type type;
    ingot_event_role role;
};

// A thread, or the kernels or the copies of one GPU. Those do not nest.
struct profile_thread {
    int id;                             // the system's, or from FIRST_DEVICE_TRACK
    const char *name;                   // the system's: up to 15 bytes, which may end inside a character
    const struct profile_event *events; // by their beginning, so a parent comes before its children
    int event_count;
    uint64_t dropped;
};

struct ingot_profile {
    const struct profile_thread *threads; // roughly in the order that they began to record
    int thread_count;
    size_t event_count;
    uint64_t dropped; // by all threads, also those that could get no buffer
    int64_t steps;    // that were recorded
    int level;
    int process_id;
    int64_t origin; // CLOCK_MONOTONIC when the profiler started, in nanoseconds
    int64_t end;    // when this was taken, on the events' scale
    struct arena arena;
};

struct snapshot_source {
    struct trace_buffer *buffers;
    uint64_t unbuffered;
    int64_t steps;
    int level;
    struct clock_mark started;
};

struct ingot_profile *snapshot_create(const struct snapshot_source *source, struct error *error); // or NULL
void snapshot_free(struct ingot_profile *profile); // accepts NULL

#endif
