// Counts the forks that led to this process. A process id would not do: a descendant can have the same one.
#include <pthread.h>

#include "os/fork.h"

static unsigned generation = 1;

static void count_fork(void)
{
    generation++;
}

bool on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    return pthread_atfork(before, in_parent, in_child) == 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    on_fork(NULL, NULL, count_fork);
}

unsigned fork_generation(void)
{
    return generation;
}
