// The profiler's life and schedule. One lock orders these calls; recording an event never takes it.
#include "trace/profiler.h"

#include <pthread.h>
#include <stdlib.h>

#include "os/fork.h"
#include "trace/buffers.h"

#define DEFAULT_BUFFER_BYTES ((size_t)32 << 20)
#define MIN_BUFFER_BYTES ((size_t)4 << 10)
#define MAX_BUFFER_BYTES ((uint64_t)16 << 30)

enum phase { PHASE_OFF, PHASE_WARM_UP, PHASE_RECORD };

struct ingot_profiler {
    ingot_profile_options options;
    enum phase phase;
    int64_t step;
    uint64_t step_begin;
    int64_t recorded_steps; // since the last take
    struct clock_mark started;
    struct kernel_table *retired_tables;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ingot_profiler *running;
static bool initialised;

static void lock_profiler(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_profiler(void)
{
    pthread_mutex_unlock(&lock);
}

static void reset_in_child(void)
{
    running = NULL;
    buffers_reset_after_fork();
    unlock_profiler();
}

// Not on first use: a child forked in the middle of that would add the handlers again.
__attribute__((constructor)) static void initialise(void)
{
    initialised = buffers_init() && on_fork(lock_profiler, unlock_profiler, reset_in_child);
}

static int64_t cycle_steps(const ingot_profile_options *options)
{
    return (int64_t)options->skip + options->warm_up + options->record;
}

static enum phase phase_of_step(const ingot_profile_options *options, int64_t step)
{
    if (!options->record)
        return PHASE_RECORD;
    int64_t place = step % cycle_steps(options);
    if (place < options->skip || (options->repeat && step / cycle_steps(options) >= options->repeat))
        return PHASE_OFF;
    return place - options->skip < options->warm_up ? PHASE_WARM_UP : PHASE_RECORD;
}

static void begin_step(struct ingot_profiler *profiler, uint64_t now)
{
    enum phase phase = phase_of_step(&profiler->options, profiler->step);
    if (phase != profiler->phase)
        buffers_record(phase == PHASE_OFF ? 0 : (unsigned)profiler->options.level + 1,
                       phase == PHASE_RECORD ? now : KEEP_NOTHING);
    profiler->phase = phase;
    profiler->step_begin = now;
}

static bool check_options(const ingot_profile_options *options, struct error *error)
{
    if (options->level < 0 || options->level > INGOT_MAX_LEVEL)
        return fail(error, INGOT_BAD_ARGUMENT, "the profiler's level is %d; it must be from 0 to %d",
                    options->level, INGOT_MAX_LEVEL);
    if (options->skip < 0 || options->warm_up < 0 || options->record < 0 || options->repeat < 0)
        return fail(error, INGOT_BAD_ARGUMENT,
                    "the profiler's schedule has a negative count: skip %d, warm_up %d, record %d, repeat %d",
                    options->skip, options->warm_up, options->record, options->repeat);
    if (!options->record && (options->skip || options->warm_up || options->repeat))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "the profiler's schedule records no step: set `record` to 1 or more");
    size_t bytes = options->buffer_bytes;
    if (bytes && (bytes < MIN_BUFFER_BYTES || bytes > MAX_BUFFER_BYTES))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "the profiler's buffer_bytes is %zu; it must be from 4 KiB to 16 GiB", bytes);
    return true;
}

static void discard_events(void)
{
    uint64_t unbuffered;
    buffers_release(buffers_take(&unbuffered));
}

struct ingot_profiler *profiler_start(const ingot_profile_options *options, struct error *error)
{
    if (!check_options(options, error))
        return NULL;
    struct ingot_profiler *profiler = initialised ? calloc(1, sizeof *profiler) : NULL;
    if (!profiler) {
        fail_no_memory(error);
        return NULL;
    }
    profiler->options = *options;

    lock_profiler();
    if (running) {
        unlock_profiler();
        free(profiler);
        fail(error, INGOT_BAD_ARGUMENT, "a profiler is already running in this process; stop it first");
        return NULL;
    }
    running = profiler;
    buffers_set_capacity(options->buffer_bytes ? options->buffer_bytes : DEFAULT_BUFFER_BYTES);
    discard_events(); // of threads that were still recording as the last profiler stopped
    profiler->started = clock_mark_now();
    begin_step(profiler, trace_ticks());
    unlock_profiler();
    return profiler;
}

bool profiler_step(struct ingot_profiler *profiler)
{
    bool ends_cycle = false;
    lock_profiler();
    if (profiler == running) {
        struct trace_record step = {.begin = profiler->step_begin,
                                    .end = trace_ticks(),
                                    .name = "step",
                                    .type = INGOT_EVENT_STEP,
                                    .level = INGOT_STEP_LEVEL};
        trace_submit(&step);
        profiler->step++;
        if (profiler->phase == PHASE_RECORD) {
            profiler->recorded_steps++;
            ends_cycle = profiler->options.record && profiler->step % cycle_steps(&profiler->options) == 0;
        }
        begin_step(profiler, step.end);
    }
    unlock_profiler();
    return ends_cycle;
}

// With the lock held, so that no kernel table goes away while its events are read.
static bool collect(struct ingot_profiler *profiler, struct ingot_profile **profile, struct error *error)
{
    struct snapshot_source source = {
        .level = profiler->options.level, .steps = profiler->recorded_steps, .started = profiler->started};
    if (profiler == running)
        source.buffers = buffers_take(&source.unbuffered);
    if (profile)
        *profile = snapshot_create(&source, error);
    buffers_release(source.buffers);
    profiler->recorded_steps = 0;
    while (profiler->retired_tables) {
        struct kernel_table *table = profiler->retired_tables;
        profiler->retired_tables = table->next_retired;
        kernel_table_destroy(table);
    }
    return !profile || *profile;
}

bool profiler_take(struct ingot_profiler *profiler, struct ingot_profile **profile, struct error *error)
{
    lock_profiler();
    bool collected = collect(profiler, profile, error);
    unlock_profiler();
    return collected;
}

bool profiler_stop(struct ingot_profiler *profiler, struct ingot_profile **profile, struct error *error)
{
    lock_profiler();
    if (profiler == running)
        buffers_record(0, KEEP_NOTHING);
    bool collected = collect(profiler, profile, error);
    if (profiler == running)
        running = NULL;
    unlock_profiler();
    free(profiler);
    return collected;
}

bool profiler_keep_table(struct kernel_table *table)
{
    lock_profiler();
    bool kept = running != NULL;
    if (kept) {
        table->next_retired = running->retired_tables;
        running->retired_tables = table;
    }
    unlock_profiler();
    return kept;
}
