// The thread pool.
#ifndef INGOT_KERNELS_THREAD_POOL_H
#define INGOT_KERNELS_THREAD_POOL_H

#include "kernels/cancel.h"

enum { MAX_THREADS = 1024 }; // that a caller may ask for

struct pool;

// `threads` counts the caller. No more of them work at once than their affinity masks have processors: the
// rest could only take turns, and make each kernel wait for them. Returns NULL on failure.
struct pool *pool_create(int threads, struct error *error);
// All of its threads work at once: for tasks that wait rather than compute.
struct pool *pool_create_uncapped(int threads, struct error *error);
void pool_free(struct pool *pool);                 // accepts NULL
int pool_threads(const struct pool *pool);         // 1 for NULL
int pool_threads_at_once(const struct pool *pool); // that had a processor when it last looked

// Calls task(argument, index, thread) once for each index below `count`, and returns when all have ended.
// No two calls of one pool_run overlap with the same `thread`, which is below pool_threads(); the caller is
// 0. With a NULL pool, or one that another caller is using, the caller does all the work. Each
// call starts in the caller's floating-point state, and under its cancel token. Returns false if that is
// cancelled, and tasks may then have been skipped.
typedef void pool_task(void *argument, int64_t index, int thread);
bool pool_run(struct pool *pool, int64_t count, pool_task *task, void *argument);

// Names memory that a later run will stream, in equal parts from its first task to its last. A thread that
// waits meanwhile fetches its part of the last POOL_EXPECTED that were named. It is only a hint, and the
// memory may be freed at any time.
enum { POOL_EXPECTED = 2 };
void pool_expect(struct pool *pool, const void *data, size_t bytes);

#endif
