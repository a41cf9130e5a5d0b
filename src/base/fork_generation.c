// Counts the forks that led to this process. A process id would not do: a descendant can have the same one.
#include <pthread.h>

#include "base/fork.h"

static unsigned generation = 1;

static void count_fork(void)
{
    generation++;
}

// Not on first use: a fork that has begun ignores handlers that are added meanwhile.
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

unsigned fork_generation(void)
{
    return generation;
}
