// Recording events from inside Ingot. Any thread may; none of it locks, fails or throws.
//
//     ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
//     ...
//     trace_end_kernel(span, &table->kernels[id], flops, bytes);
#ifndef INGOT_TRACE_TRACE_H
#define INGOT_TRACE_TRACE_H

#include <ingot/profile.h>

#include "trace/clock.h"
#include "trace/kernels.h"

enum record_form {
    RECORD_CONSTANT, // `name` is set
    RECORD_COPIED,   // in a buffer, the name follows the record
    RECORD_RUN,      // `name` is set; in a buffer, the used part of a trace_memory follows the record
    RECORD_KERNEL,   // `kernel` is set; in a buffer, a kernel_work follows the record
    RECORD_DEVICE    // `kernel` is set, or a copy's `name`; in a buffer, a device_work follows the record
};

// A finished event, in ticks.
struct trace_record {
    uint64_t begin, end;
    union {
        const char *name;
        const struct trace_kernel *kernel;
    };
    uint8_t type, level, role, form;
    uint16_t size;    // in a buffer, with what follows it
    uint16_t threads; // that shared a kernel's work; 0 stands for 1
};

struct kernel_work {
    int64_t flops, bytes;
};

// A kernel or a copy that ran on a GPU.
struct device_work {
    struct kernel_work work;
    uint64_t launched;  // the beginning of the event of this thread that queued it
    const char *device; // its name, which lasts as long as the process
};

enum { MOST_LISTED_TENSORS = 32 };

struct trace_tensor {
    const char *name;
    int64_t bytes;
};

// A run's intermediate tensors at the kernel where they take the most room. The names are a kernel_table's.
struct trace_memory {
    int64_t weight_bytes, workspace_bytes, peak_bytes;
    bool copies_caches; // that a stream would update in place
    const struct trace_kernel *peak_kernel;
    int64_t alive_count;
    struct trace_tensor largest[MOST_LISTED_TENSORS]; // largest first
};

static inline int64_t trace_listed_tensors(const struct trace_memory *memory)
{
    return memory->alive_count < MOST_LISTED_TENSORS ? memory->alive_count : MOST_LISTED_TENSORS;
}

// The bytes of a trace_memory that are in use.
static inline size_t trace_memory_size(const struct trace_memory *memory)
{
    return offsetof(struct trace_memory, largest) +
           (size_t)trace_listed_tensors(memory) * sizeof(struct trace_tensor);
}

// Gives a RECORD_CONSTANT that was timed by trace_ticks() to the running profiler, if that wants it.
void trace_submit(const struct trace_record *record);

void trace_add(ingot_span span, const char *name, ingot_event_type type, ingot_event_role role);
void trace_add_copy(ingot_span span, const char *name, ingot_event_type type, ingot_event_role role);
void trace_add_kernel(ingot_span span, const struct trace_kernel *kernel, int64_t flops, int64_t bytes);
void trace_add_run(ingot_span span, const struct trace_memory *memory); // which may be NULL
void trace_add_device(const struct trace_record *record, const struct device_work *work);

// Tells the kernel that is running on this thread that its work is shared among that many.
void trace_note_threads(int threads);

// `span.begin` is 0 when the event is not wanted: test it to skip work that only the profiler needs.
static inline ingot_span trace_begin(int level)
{
    return (ingot_span){__builtin_expect(ingot_recording(level), 0) ? trace_ticks() : 0, level};
}

// The name is a string literal.
static inline void trace_end(ingot_span span, const char *name, ingot_event_type type, ingot_event_role role)
{
    if (span.begin)
        trace_add(span, name, type, role);
}

// The kernel is one of a kernel_table's.
static inline void trace_end_kernel(ingot_span span, const struct trace_kernel *kernel, int64_t flops,
                                    int64_t bytes)
{
    if (span.begin)
        trace_add_kernel(span, kernel, flops, bytes);
}

#endif
