// Blocks SIGINT, SIGTERM and SIGHUP for a while.
#include "codegen/interrupts.h"

#include "memory/cancel.h"

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

static void release_interrupts(void *held)
{
    pthread_sigmask(SIG_UNBLOCK, held, NULL);
}

const sigset_t *hold_interrupts(struct arena *arena)
{
    sigset_t *held = NEW(arena, sigset_t), blocked;
    sigemptyset(held);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 0; i < COUNT_OF(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&blocked, interrupts[i]))
            sigaddset(held, interrupts[i]);
    }
    pthread_sigmask(SIG_BLOCK, held, NULL);
    arena_defer(arena, release_interrupts, held);
    return held;
}

void check_interrupts(const sigset_t *held)
{
    throw_if_cancelled();
    sigset_t pending;
    sigpending(&pending);
    for (int i = 0; i < COUNT_OF(interrupts); i++)
        if (sigismember(held, interrupts[i]) && sigismember(&pending, interrupts[i]))
            throw_error(INGOT_IO_ERROR, "interrupted by signal %d", interrupts[i]);
}

bool is_interrupt(int signal_number)
{
    for (int i = 0; i < COUNT_OF(interrupts); i++)
        if (interrupts[i] == signal_number)
            return true;
    return false;
}
