// Starting the library's own threads.
#ifndef INGOT_BASE_THREAD_H
#define INGOT_BASE_THREAD_H

#include <pthread.h>

// Returns 0 or an error number. The thread leaves the program's signals to the program's own threads.
int thread_start(pthread_t *thread, void *(*work)(void *argument), void *argument);

#endif
