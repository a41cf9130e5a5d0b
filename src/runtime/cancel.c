// Keeps each thread's supervisor while it compiles.
#include "runtime/cancel.h"

static _Thread_local struct supervisor *present;

bool attempt_supervised(struct supervisor *supervisor, void (*work)(void *argument), void *argument,
                        struct error *error)
{
    struct supervisor *outer = present;
    present = supervisor;
    bool done = attempt(work, argument, error);
    present = outer;
    return done;
}

struct supervisor *present_supervisor(void)
{
    return present;
}

void abandon_if_cancelled(void)
{
    if (supervisor_must_stop(present))
        abandon(INGOT_CANCELLED, "compiling was cancelled");
}
