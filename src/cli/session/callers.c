// Starts the callers together, and has them share one count of runs.
#include "session/callers.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct measurement {
    size_t fewest, most;
    double seconds, *milliseconds;
    pthread_barrier_t all_warm;
    atomic_size_t started;
};

struct caller {
    struct measurement *measurement;
    struct session session;
    pthread_t thread;
    double start, end;
};

static void *call(void *argument)
{
    struct caller *caller = argument;
    struct measurement *shared = caller->measurement;
    session_warm_up(&caller->session, shared->seconds);
    pthread_barrier_wait(&shared->all_warm);
    caller->start = caller->end = seconds_now();
    for (size_t run; (caller->end - caller->start < shared->seconds || shared->started < shared->fewest) &&
                     (run = shared->started++) < shared->most;) {
        double start = seconds_now();
        check(ingot_run(caller->session.context));
        caller->end = seconds_now();
        shared->milliseconds[run] = (caller->end - start) * 1e3;
    }
    return NULL;
}

// Its first run, which allocates its workspace, is not timed.
static void start_caller(struct caller *caller)
{
    struct session *session = &caller->session;
    check(ingot_context_create(session->model, &session->context));
    for (size_t i = 0; i < session->input_count; i++)
        check(ingot_set_input(session->context, session->inputs[i].name, &session->inputs[i].tensor));
    check(ingot_run(session->context));
    int failure = pthread_create(&caller->thread, NULL, call, caller);
    if (failure)
        stop(EXIT_BAD_DATA, "cannot start a thread: %s", strerror(failure));
}

struct timed_runs time_callers(const struct session *session, size_t callers, size_t fewest, size_t most,
                               double seconds)
{
    struct measurement shared = {fewest, most, seconds, .milliseconds = allocate(most, sizeof(double))};
    pthread_barrier_init(&shared.all_warm, NULL, (unsigned)callers);
    AUTO_FREE struct caller *all = allocate(callers, sizeof *all);
    for (size_t i = 0; i < callers; i++) {
        all[i] = (struct caller){&shared, .session = *session};
        if (i > 0)
            start_caller(&all[i]);
    }
    call(all);
    double start = all->start, end = all->end;
    for (size_t i = 1; i < callers; i++) {
        pthread_join(all[i].thread, NULL);
        ingot_context_free(all[i].session.context);
        start = fmin(start, all[i].start);
        end = fmax(end, all[i].end);
    }
    pthread_barrier_destroy(&shared.all_warm);
    return (struct timed_runs){shared.milliseconds, shared.started < most ? shared.started : most,
                               end - start};
}
