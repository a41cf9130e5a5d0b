// Ingot's profiler: an application's events and Ingot's own, on one timeline.
#ifndef INGOT_PROFILE_H
#define INGOT_PROFILE_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Events ----

typedef enum ingot_event_type {
    INGOT_EVENT_USER = 0,
    INGOT_EVENT_OPERATOR = 1,
    INGOT_EVENT_OPERATOR_INNER = 2,
    INGOT_EVENT_KERNEL = 3,
    INGOT_EVENT_LAUNCH = 4,
    INGOT_EVENT_COPY = 5,
    INGOT_EVENT_DATA_LOADER = 6,
    INGOT_EVENT_COMPILE = 7,
    INGOT_EVENT_COMMUNICATION = 8,
    INGOT_EVENT_STEP = 9
} ingot_event_type;

// How an event is summed. Its parent is the innermost event of the same thread that encloses it.
typedef enum ingot_event_role {
    INGOT_ROLE_ORDINARY = 0, // by itself, with all events of its name
    INGOT_ROLE_INNER = 1,    // under its parent, with the events of its name there
    INGOT_ROLE_UNIQUE = 2,   // by itself, but apart from events of its name that have another parent
    INGOT_ROLE_SPECIAL =
        3 // by itself and outside the nesting: it may overlap others, and has no parent or child
} ingot_event_role;

#define INGOT_DEFAULT_TYPE INGOT_EVENT_USER
#define INGOT_DEFAULT_ROLE INGOT_ROLE_ORDINARY

// An event is kept when its level, from 0 to INGOT_MAX_LEVEL, is at most the profiler's.
enum {
    INGOT_STEP_LEVEL = 0,
    INGOT_OPERATOR_LEVEL = 1, // runs, kernels and compilation
    INGOT_DEFAULT_LEVEL = 4,  // of a profiler, and of an application's events
    INGOT_TASK_LEVEL = 5,     // each piece of a kernel's work, on the thread that did it
    INGOT_MAX_LEVEL = 255
};

// Such as "data-loader" and "ordinary". NULL for an unknown value.
INGOT_API const char *ingot_event_type_name(ingot_event_type type);
INGOT_API const char *ingot_event_role_name(ingot_event_role role);

// An event that has begun. It holds no resource, so it need not be ended.
typedef struct ingot_span {
    uint64_t begin; // 0 when it is not being recorded
    int level;
} ingot_span;

// For the inline functions below, and for bindings that cannot use them.
INGOT_API extern unsigned ingot_recorded_levels; // levels below this are being recorded; read only
INGOT_API uint64_t ingot_event_clock(void);
INGOT_API void ingot_event_add(ingot_span span, const char *name, ingot_event_type type,
                               ingot_event_role role, int copy_name);

static inline int ingot_recording(int level)
{
    return (unsigned)level < __atomic_load_n(&ingot_recorded_levels, __ATOMIC_RELAXED);
}

static inline ingot_span ingot_event_begin(int level)
{
    ingot_span span = {__builtin_expect(ingot_recording(level), 0) ? ingot_event_clock() : 0, level};
    return span;
}

// Records the event on the calling thread. The name is kept as a pointer, so it must last until the profile
// is taken, as a string literal does. An unknown type or role counts as the default.
static inline void ingot_event_end(ingot_span span, const char *name, ingot_event_type type,
                                   ingot_event_role role)
{
    if (span.begin)
        ingot_event_add(span, name, type, role, 0);
}

// The same for a transient name: up to 1,000 bytes of it are copied.
static inline void ingot_event_end_copy(ingot_span span, const char *name, ingot_event_type type,
                                        ingot_event_role role)
{
    if (span.begin)
        ingot_event_add(span, name, type, role, 1);
}

typedef struct ingot_scope {
    ingot_span span;
    const char *name;
    ingot_event_type type;
    ingot_event_role role;
} ingot_scope;

static inline void ingot_scope_end(const ingot_scope *scope)
{
    ingot_event_end(scope->span, scope->name, scope->type, scope->role);
}

// INGOT_RECORD_EVENT(name [, type [, level [, role]]]) records the rest of the enclosing block. The name is
// constant.
#define INGOT_RECORD_EVENT(...) \
    INGOT_PICK_(__VA_ARGS__, INGOT_SCOPE4_, INGOT_SCOPE3_, INGOT_SCOPE2_, INGOT_SCOPE1_, 0)(__VA_ARGS__)

#define INGOT_PICK_(a, b, c, d, chosen, ...) chosen
#define INGOT_PASTE_(a, b) a##b
#define INGOT_SCOPE_NAME_(number) INGOT_PASTE_(ingot_scope_, number)
#define INGOT_SCOPE1_(name) INGOT_SCOPE2_(name, INGOT_DEFAULT_TYPE)
#define INGOT_SCOPE2_(name, type) INGOT_SCOPE3_(name, type, INGOT_DEFAULT_LEVEL)
#define INGOT_SCOPE3_(name, type, level) INGOT_SCOPE4_(name, type, level, INGOT_DEFAULT_ROLE)
#define INGOT_SCOPE4_(name, type, level, role) \
    __attribute__((cleanup(ingot_scope_end), unused)) const ingot_scope INGOT_SCOPE_NAME_(__COUNTER__) = { \
        ingot_event_begin(level), name, type, role}

// ---- Profilers ----

// Start from INGOT_PROFILE_OPTIONS_INIT. Fields are only ever added at the end.
typedef struct ingot_profile_options {
    size_t struct_size;
    int level;
    // The schedule, in steps: `skip` with the profiler off, `warm_up` with it on but keeping nothing, and
    // `record`. That cycle runs `repeat` times, or without end for 0. With a `record` of 0, recording never
    // pauses.
    int skip, warm_up, record, repeat;
    // Of each thread, from 4 KiB to 16 GiB; 0 means 32 MiB. An event takes 32 bytes, and a kernel's takes 48.
    // Only what is used takes memory. Events that do not fit are dropped and counted.
    size_t buffer_bytes;
} ingot_profile_options;

#define INGOT_PROFILE_OPTIONS_INIT \
    { \
        sizeof(ingot_profile_options), INGOT_DEFAULT_LEVEL, 0, 0, 0, 0, 0 \
    }

// Records every thread of the process, so one runs at a time. Any thread may call these functions while
// others record. In a forked child the parent's profiler is idle and empty, and a new one may start.
typedef struct ingot_profiler ingot_profiler;

// What a profiler recorded. It never changes, and outlives the threads and models that it describes.
typedef struct ingot_profile ingot_profile;

// `options` may be NULL.
INGOT_API ingot_status ingot_profiler_start(const ingot_profile_options *options, ingot_profiler **profiler);

// Ends a step, records it as an event and moves the schedule on. Returns 1 if that was the last recorded step
// of a cycle, and otherwise 0. An event is kept only if recording does not pause between its begin and its
// end.
INGOT_API int ingot_profiler_step(ingot_profiler *profiler);

// Hands over the events so far, and carries on with empty buffers. An event that another thread ends during
// the call may be missed; none is at the end of a cycle that is followed by a pause.
INGOT_API ingot_status ingot_profiler_take(ingot_profiler *profiler, ingot_profile **profile);

// Stops and frees the profiler, even when it fails. A NULL `profile` discards the events.
INGOT_API ingot_status ingot_profiler_stop(ingot_profiler *profiler, ingot_profile **profile);

INGOT_API size_t ingot_profile_event_count(const ingot_profile *profile);
INGOT_API uint64_t ingot_profile_dropped_count(const ingot_profile *profile);
INGOT_API void ingot_profile_free(ingot_profile *profile); // accepts NULL

// ---- Reports ----

// Start from INGOT_REPORT_OPTIONS_INIT. Fields are only ever added at the end.
typedef struct ingot_report_options {
    size_t struct_size;
    // The machine's peak arithmetic and copy bandwidth are measured when a report first needs them, on as
    // many threads as the kernels had, in a few tenths of a second. This leaves them out.
    int no_ceilings;
    int rows; // the most that a table of text shows; 0 means 20
} ingot_report_options;

#define INGOT_REPORT_OPTIONS_INIT \
    { \
        sizeof(ingot_report_options), 0, 0 \
    }

// Tables by event type, event, kernel, ONNX operator and module, and of memory. `options` may be NULL. The
// result is for ingot_free. In the JSON, each timed row has calls, total_seconds, self_seconds (which leaves
// out the events inside), mean_seconds, min_seconds, max_seconds and share.
//   summary, advice   the opening text; and a list, each with text, share, and the flag and option or null
//   dropped_events    those that did not fit their thread's buffer
//   overview          by event type: type, special
//   events            name, type, role, parent, depth. A share is of all self time on all threads
//   kernels           id, program, name, kind, algorithm, nodes, op_types, node_shares, inner, threads; flops
//                     and bytes of a mean call. From here on a share is of kernel_seconds
//   their rates       gflops; executed_gflops, less what Winograd saves; gbytes_per_second; ceiling_gflops,
//                     ceiling_gbytes_per_second; bound, which takes longer at its ceiling; efficiency, that
//                     time over the kernel's; seconds_to_win, the difference over all calls
//   operators         op_type
//   modules           path, depth
//   memory            for each program's fullest run: weight_bytes, workspace_bytes; peak_bytes, the most
//                     that tensors between kernels take at once; peak_kernel_id; and alive, the 32 largest of
//                     those alive_count tensors
INGOT_API ingot_status ingot_profile_summary(const ingot_profile *profile,
                                             const ingot_report_options *options, char **text);
INGOT_API ingot_status ingot_profile_json(const ingot_profile *profile, const ingot_report_options *options,
                                          char **json);

// Writes a timeline in Chrome's trace event format. A failure leaves an existing file as it was.
// A kernel's arguments are kernel_id, kind, algorithm, nodes, op_types, flops, bytes and threads. Times count
// from otherData.monotonic_origin_ns, on CLOCK_MONOTONIC. A GPU's work may be drawn slightly early.
INGOT_API ingot_status ingot_profile_export_trace(const ingot_profile *profile, const char *path);

#ifdef __cplusplus
}
#endif

#endif
