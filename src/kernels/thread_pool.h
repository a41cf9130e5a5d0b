// The thread pool.
#ifndef INGOT_KERNELS_THREAD_POOL_H
#define INGOT_KERNELS_THREAD_POOL_H

#include "base/error.h"

enum { MAX_THREADS = 1024 }; // that a caller may ask for

struct pool;

// The least of the affinity mask, the cgroup CPU quota and the physical cores.
int pool_default_threads(void);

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
// call starts in the caller's floating-point state.
typedef void pool_task(void *argument, int64_t index, int thread);
void pool_run(struct pool *pool, int64_t count, pool_task *task, void *argument);

// Calls job(argument, stand_in). The stand-in passes its runs on to `pool`, but asks may_start(watcher)
// before each task, on that task's thread, and skips the task if it is false. The caller also asks while it
// waits for other threads.
void pool_watch(struct pool *pool, bool (*may_start)(void *watcher), void *watcher,
                void (*job)(void *argument, struct pool *stand_in), void *argument);
// False if `pool` is a stand-in that would now skip a task. A task whose size has no bound asks between its
// blocks, and returns at once. Accepts NULL.
bool pool_may_go_on(const struct pool *pool);

#endif
