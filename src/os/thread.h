// Threads.
//
// Any folder may use pthreads' plain mutexes, condition variables, keys, once, join, self and equal. Those
// are the same on macOS and MinGW, so wrappers would only rename them. C11's <threads.h> is no better: macOS
// lacks it, and ThreadSanitizer does not see its locks. What differs between systems is here: signal masks,
// names, and waits with a time limit. scripts/check_includes.py holds the other folders to that.
#ifndef INGOT_OS_THREAD_H
#define INGOT_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>

#include "os/clock.h"

// Returns 0 or an error number. The thread leaves the program's signals to the program's own threads.
int thread_start(pthread_t *thread, void *(*work)(void *argument), void *argument);

// Of the calling thread, as the system's tools show them. A name may be cut inside a character.
enum { THREAD_NAME_BYTES = 16 };
void thread_set_name(const char *name);
void thread_get_name(char name[THREAD_NAME_BYTES]);
int thread_id(void);

// They return false once monotonic_nanoseconds() has reached the deadline.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);
bool mutex_lock_until(pthread_mutex_t *mutex, int64_t deadline);

// Makes an unlocked mutex that its owner may lock again.
void mutex_init_recursive(pthread_mutex_t *mutex);

#endif
