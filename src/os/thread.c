// Starts threads with signals blocked, names them, and waits with a time limit.
#include "os/thread.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

int thread_start(pthread_t *thread, void *(*work)(void *argument), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int status = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void thread_set_name(const char *name)
{
    prctl(PR_SET_NAME, name);
}

void thread_get_name(char name[THREAD_NAME_BYTES])
{
    prctl(PR_GET_NAME, name);
}

int thread_id(void)
{
    return gettid();
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
    struct timespec then = timespec_from(deadline);
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &then) == 0;
}

// By the calendar's clock, since ThreadSanitizer does not know pthread_mutex_clocklock().
bool mutex_lock_until(pthread_mutex_t *mutex, int64_t deadline)
{
    struct timespec then = timespec_from(deadline - monotonic_nanoseconds() + calendar_nanoseconds());
    return pthread_mutex_timedlock(mutex, &then) == 0;
}

void mutex_init_recursive(pthread_mutex_t *mutex)
{
    *mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}
