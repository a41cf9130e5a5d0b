// What a caller can impose on a run: a limit on its memory, and an early end. A context has one supervisor,
// which all its executors share.
#ifndef INGOT_MEMORY_SUPERVISOR_H
#define INGOT_MEMORY_SUPERVISOR_H

#include <pthread.h>

#include "memory/quota.h"

enum { POLL_NANOSECONDS = 10 * 1000 * 1000 };

// Starts as {0}.
struct supervisor {
    struct quota quota;
    atomic_bool cancelled; // until the caller clears it
    atomic_bool stopped;   // the present run, for good
    ingot_poll *poll;      // or NULL
    void *poll_argument;
    pthread_t runner;  // the only thread that may call the poll
    int64_t next_poll; // in nanoseconds, or 0 before the run has read the clock
};

// For work on this thread that only the poll, which may be NULL, can end.
static inline void supervisor_poll_here(struct supervisor *supervisor, ingot_poll *poll, void *argument)
{
    supervisor->poll = poll;
    supervisor->poll_argument = argument;
    supervisor->runner = pthread_self();
}

// A run, and what frees the memory that runs have left in its context.
struct supervised {
    bool (*run)(void *context, struct error *error);
    void (*release_memory)(void *context);
};

// Makes the run, unless it is cancelled. One that is refused memory is made again without what earlier runs
// left, so that those never decide its outcome.
bool supervise(struct supervisor *supervisor, const struct supervised *work, void *context,
               struct error *error);

// Safe in a signal handler.
static inline void supervisor_cancel(struct supervisor *supervisor)
{
    supervisor->cancelled = true;
    supervisor->stopped = true;
}

static inline bool supervisor_has_stopped(const struct supervisor *supervisor)
{
    return atomic_load_explicit(&supervisor->stopped, memory_order_relaxed);
}

// Calls the poll if it is due. Once true, it stays so for the run. Any thread of the run may ask. It reads a
// clock, so ask once in some microseconds of work at most. Accepts NULL.
bool supervisor_must_stop(struct supervisor *supervisor);
// The opposite, and fails with INGOT_CANCELLED.
bool supervisor_lets_go_on(struct supervisor *supervisor, struct error *error);

// The opposite, for pool_watch(). The argument is a supervisor, or NULL.
bool supervisor_lets_task_start(void *argument);

// An ingot_poll that hands the decisions of a supervisor, its argument, on to the one in a compiled library.
int supervisor_relay(void *argument);

#endif
