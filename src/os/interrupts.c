// Blocks SIGINT, SIGTERM and SIGHUP for a while.
#include "os/interrupts.h"

#include <signal.h>

struct held_interrupts {
    sigset_t signals;
};

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

static void release_interrupts(void *held)
{
    pthread_sigmask(SIG_UNBLOCK, &((struct held_interrupts *)held)->signals, NULL);
}

const struct held_interrupts *hold_interrupts(struct arena *arena)
{
    struct held_interrupts *held = NEW(arena, struct held_interrupts);
    sigset_t blocked;
    sigemptyset(&held->signals);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 0; i < COUNT_OF(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&blocked, interrupts[i]))
            sigaddset(&held->signals, interrupts[i]);
    }
    pthread_sigmask(SIG_BLOCK, &held->signals, NULL);
    arena_defer(arena, release_interrupts, held);
    return held;
}

void throw_if_interrupted(const struct held_interrupts *held)
{
    sigset_t pending;
    sigpending(&pending);
    for (int i = 0; i < COUNT_OF(interrupts); i++)
        if (sigismember(&held->signals, interrupts[i]) && sigismember(&pending, interrupts[i]))
            throw_error(INGOT_IO_ERROR, "interrupted by signal %d", interrupts[i]);
}

bool is_interrupt(int signal_number)
{
    for (int i = 0; i < COUNT_OF(interrupts); i++)
        if (interrupts[i] == signal_number)
            return true;
    return false;
}
