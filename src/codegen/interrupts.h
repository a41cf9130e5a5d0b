// Puts off the signals that would end the process, such as Ctrl-C's, while it has tools to stop and files to
// remove.
#ifndef INGOT_CODEGEN_INTERRUPTS_H
#define INGOT_CODEGEN_INTERRUPTS_H

#include <signal.h>

#include "base/arena.h"

// Holds them until this thread frees the arena, after all that was deferred there later. Returns those that
// it holds. It leaves alone one that the program handles, ignores or blocks, and cannot keep one from other
// threads.
const sigset_t *hold_interrupts(struct arena *arena);

void check_interrupts(const sigset_t *held); // throws if one has come, or the work is cancelled

bool is_interrupt(int signal_number);

#endif
