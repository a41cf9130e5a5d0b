// Puts off the signals that would end the process, such as Ctrl-C's, while it has tools to stop and files to
// remove.
#ifndef INGOT_OS_INTERRUPTS_H
#define INGOT_OS_INTERRUPTS_H

#include "base/arena.h"

// Holds them until this thread frees the arena, after all that was deferred there later. It leaves alone one
// that the program handles, ignores or blocks, and cannot keep one from other threads.
const struct held_interrupts *hold_interrupts(struct arena *arena);

void throw_if_interrupted(const struct held_interrupts *held);

bool is_interrupt(int signal_number);

#endif
