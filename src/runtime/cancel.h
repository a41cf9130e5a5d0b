// Ending a compilation early. Like abandon(), it goes by the thread, so that no stage need pass anything on.
#ifndef INGOT_RUNTIME_CANCEL_H
#define INGOT_RUNTIME_CANCEL_H

#include "runtime/supervisor.h"

// attempt(), during which the supervisor may end the work with INGOT_CANCELLED.
bool attempt_supervised(struct supervisor *supervisor, void (*work)(void *argument), void *argument,
                        struct error *error);

// That of this thread's work, for the kernels that a compilation runs. NULL if there is none.
struct supervisor *present_supervisor(void);

// Abandons if the work must end. It may call the caller's poll, so hold no lock that the caller could want.
void abandon_if_cancelled(void);

#endif
