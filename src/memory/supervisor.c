// Starts runs, repeats one that old memory stood in the way of, and decides when one must end.
#include "memory/supervisor.h"

#include <time.h>

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "a signal handler may cancel a run");

static bool fail_stopped(const struct supervisor *supervisor, struct error *error)
{
    return fail(error, INGOT_CANCELLED, "the run was cancelled%s",
                supervisor->cancelled ? ", as each one will be until the cancellation is cleared" : "");
}

static bool run_afresh(struct quota *quota, const struct supervised *work, void *context, struct error *error)
{
    atomic_store_explicit(&quota->passing, 0, memory_order_relaxed);
    atomic_store_explicit(&quota->refused, false, memory_order_relaxed);
    bool done = work->run(context, error);
    if (!done && quota->refused)
        work->release_memory(context);
    return done;
}

bool supervise(struct supervisor *supervisor, const struct supervised *work, void *context,
               struct error *error)
{
    struct quota *quota = &supervisor->quota;
    // In this order, a cancel that comes meanwhile is seen in one flag or the other.
    if (supervisor->stopped)
        supervisor->stopped = false;
    if (supervisor->cancelled)
        return fail_stopped(supervisor, error);
    if (supervisor->poll) {
        supervisor->runner = pthread_self();
        supervisor->next_poll = 0;
    }
    bool has_leftovers = quota->held > 0;
    bool done = run_afresh(quota, work, context, error);
    if (done || !quota->refused || !has_leftovers)
        return done;
    error_clear(error);
    return run_afresh(quota, work, context, error);
}

static bool poll_is_due(struct supervisor *supervisor)
{
    if (!supervisor->poll || !pthread_equal(supervisor->runner, pthread_self()))
        return false;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
    int64_t now = (int64_t)clock.tv_sec * 1000000000 + clock.tv_nsec;
    if (now < supervisor->next_poll)
        return false;
    bool is_first_look = supervisor->next_poll == 0;
    supervisor->next_poll = now + POLL_NANOSECONDS;
    return !is_first_look;
}

bool supervisor_must_stop(struct supervisor *supervisor)
{
    if (!supervisor)
        return false;
    if (!supervisor_has_stopped(supervisor) && poll_is_due(supervisor) &&
        supervisor->poll(supervisor->poll_argument))
        supervisor->stopped = true;
    return supervisor_has_stopped(supervisor);
}

bool supervisor_lets_go_on(struct supervisor *supervisor, struct error *error)
{
    return !supervisor_must_stop(supervisor) || fail_stopped(supervisor, error);
}

bool supervisor_lets_task_start(void *argument)
{
    return !supervisor_must_stop(argument);
}

int supervisor_relay(void *argument)
{
    struct supervisor *supervisor = argument;
    if (!supervisor_has_stopped(supervisor) && supervisor->poll &&
        supervisor->poll(supervisor->poll_argument))
        supervisor->stopped = true;
    return supervisor_has_stopped(supervisor);
}
