// Keeps each thread's supervisor while it compiles.
#include "memory/cancel.h"

static _Thread_local struct supervisor *present;

bool attempt_supervised(struct supervisor *supervisor, void (*work)(void *argument), void *argument,
                        struct error *error)
{
    struct supervisor *outer = present;
    present = supervisor;
    bool done = try_call(work, argument, error);
    present = outer;
    return done;
}

struct supervisor *present_supervisor(void)
{
    return present;
}

void throw_if_cancelled(void)
{
    if (supervisor_must_stop(present))
        throw_error(INGOT_CANCELLED, "compiling was cancelled");
}
