// Living through fork(). A child has one thread, and finds whatever the others were doing half done.
#ifndef INGOT_OS_FORK_H
#define INGOT_OS_FORK_H

#include <stdbool.h>

// Adds handlers, any of which may be NULL. Call it from a constructor: a fork that has begun ignores handlers
// that are added meanwhile.
bool on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

// Never 0, and higher in a child than in any of its ancestors. Threads, and locks that are held for long, are
// marked with it, and made anew where it differs.
unsigned fork_generation(void);

// A fork() on another thread waits for the brief work between these two, so that no child finds it half done.
// Any number of threads may be between them. Pairs do not nest, and nothing throws out of one.
void forks_postpone(void);
void forks_allow(void);

#endif
