// The threads' buffers of events, as the profiler sees them. Calls to these functions must not overlap.
#ifndef INGOT_TRACE_BUFFERS_H
#define INGOT_TRACE_BUFFERS_H

#include <stdatomic.h>

#include "os/thread.h"
#include "trace/trace.h"

// Its thread appends, and publishes each record through `used`. It is unmapped when both the thread and the
// profiler have released it, so neither ever waits for the other.
struct trace_buffer {
    char *records;
    size_t capacity;
    _Atomic size_t used;
    _Atomic uint64_t dropped;
    uint64_t round;
    atomic_int references;
    struct trace_buffer *next;
    size_t mapped_bytes;
    int thread_id;
    char thread_name[THREAD_NAME_BYTES];
};

#define KEEP_NOTHING UINT64_MAX

bool buffers_init(void); // once, before the others; false if the process has no thread-specific key left
void buffers_set_capacity(size_t bytes);

// From now on, records the levels below `levels`, and keeps the events that begin at tick `since` or later.
void buffers_record(unsigned levels, uint64_t since);

// Takes the list of buffers; threads go on in new ones. `unbuffered` counts events of threads that had none.
struct trace_buffer *buffers_take(uint64_t *unbuffered);
void buffers_release(struct trace_buffer *list);

void buffers_reset_after_fork(void);

#endif
