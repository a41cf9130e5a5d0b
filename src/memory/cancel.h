// Ending a compilation early. Like throw_error(), it goes by the thread, so that no stage need pass anything
// on.
#ifndef INGOT_MEMORY_CANCEL_H
#define INGOT_MEMORY_CANCEL_H

#include "memory/supervisor.h"

// try_call(), during which the supervisor may end the work with INGOT_CANCELLED.
bool attempt_supervised(struct supervisor *supervisor, void (*work)(void *argument), void *argument,
                        struct error *error);

// That of this thread's work, for the kernels that a compilation runs. NULL if there is none.
struct supervisor *present_supervisor(void);

// Throws if the work must end. It may call the caller's poll, so hold no lock that the caller could want.
void throw_if_cancelled(void);

#endif
