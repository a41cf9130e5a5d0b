// Makes fork() wait for work that a child must not find half done.
#include <pthread.h>
#include <stdatomic.h>

#include "os/clock.h"
#include "os/fork.h"

// A fork gives up after about five seconds, as the work may be waiting for it: before glibc 2.36, a fork
// holds a lock that dlopen() and dlclose() take for a library with fork handlers.
enum { NAP_NANOSECONDS = 500000, MOST_NAPS = 10000 };

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER; // held by a fork, so that no more work begins
static atomic_int inside;

void forks_postpone(void)
{
    pthread_mutex_lock(&gate);
    inside++;
    pthread_mutex_unlock(&gate);
}

void forks_allow(void)
{
    inside--;
}

static void close_gate(void)
{
    pthread_mutex_lock(&gate);
    for (int nap = 0; nap < MOST_NAPS && inside > 0; nap++)
        sleep_nanoseconds(NAP_NANOSECONDS);
}

static void open_gate(void)
{
    pthread_mutex_unlock(&gate);
}

static void open_gate_in_child(void)
{
    inside = 0;
    open_gate();
}

__attribute__((constructor)) static void watch_forks(void)
{
    on_fork(close_gate, open_gate, open_gate_in_child);
}
