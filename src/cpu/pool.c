// The thread pool.
//
// A run deals each thread a contiguous share of the tasks, so that a thread meets the same part of the data
// in one kernel after another. It works from the front of its share, then takes from the back of the others'.
// The caller waits for tasks, never for threads: a worker that has not woken holds nothing up.
#include "cpu/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/fork.h"
#include "base/thread.h"
#include "base/types.h"
#include "cpu/cores.h"
#include "cpu/float_state.h"
#include "trace/trace.h"

enum {
    SPIN_NANOSECONDS = 80000, // about what it costs to sleep and be woken in a virtual machine
    SPINS_PER_CLOCK_READ = 32,
    APART = 128, // bytes: cache lines are fetched in pairs
};

struct member {
    _Alignas(APART) _Atomic uint64_t share; // unclaimed tasks: the first in the low half, the end in the high
    struct crew *crew;
    pthread_t thread;
};

// The threads of one process.
struct crew {
    // A worker reads these only while it holds a task, and so while they cannot change.
    pool_task *task;
    void *argument;
    int64_t first_index;
    uint64_t float_state; // the caller's, so that a result does not depend on which thread made it
    _Atomic int64_t unfinished;

    _Alignas(APART) atomic_int sleepers;
    atomic_bool caller_sleeps, stopping;
    unsigned generation;
    int size, started; // both count the caller
    pthread_mutex_t lock;
    pthread_cond_t work_came, work_ended;
    struct member members[];
};

struct pool {
    int threads;
    bool is_capped;
    atomic_uint user; // the fork generation in which a caller is using it, or 0
    struct crew *crew;
};

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// Returns false if it is time to sleep.
static bool spin_until(bool (*ready)(struct member *member), struct member *member)
{
    int64_t deadline = 0;
    for (;;) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
            if (ready(member))
                return true;
            relax();
        }
        int64_t now = nanoseconds();
        if (deadline == 0)
            deadline = now + SPIN_NANOSECONDS;
        if (now > deadline)
            return false;
    }
}

static bool is_empty(uint64_t share)
{
    return (uint32_t)share == share >> 32;
}

// Returns a task's number, or -1.
static int64_t claim(struct member *member, bool from_front)
{
    uint64_t share = member->share;
    while (!is_empty(share)) {
        uint64_t rest = from_front ? share + 1 : share - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&member->share, &share, rest))
            return from_front ? (uint32_t)share : (uint32_t)(rest >> 32);
    }
    return -1;
}

// Runs tasks until none is unclaimed. Returns whether it ended the run.
static bool drain(struct crew *crew, int thread)
{
    int64_t done = 0;
    for (int step = 0; step < crew->size; step++) {
        struct member *owner = &crew->members[(thread + step) % crew->size];
        for (int64_t task; (task = claim(owner, step == 0)) >= 0; done++) {
            if (done == 0 && thread != 0)
                set_float_state(crew->float_state);
            ingot_span span = trace_begin(INGOT_TASK_LEVEL);
            crew->task(crew->argument, crew->first_index + task, thread);
            trace_end(span, "task", INGOT_EVENT_OPERATOR_INNER, INGOT_ROLE_INNER);
        }
    }
    return done > 0 && atomic_fetch_sub(&crew->unfinished, done) == done;
}

// Passing through the lock makes sure that a thread on its way to sleep has got there.
static void wake(struct crew *crew, pthread_cond_t *condition)
{
    pthread_mutex_lock(&crew->lock);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(condition);
}

static bool is_wanted(struct member *member)
{
    return !is_empty(member->share) || member->crew->stopping;
}

// A sleeper that wakes too late for its share goes back to spinning, so as to be in time for the next.
static void await_work(struct member *member)
{
    struct crew *crew = member->crew;
    if (spin_until(is_wanted, member))
        return;
    pthread_mutex_lock(&crew->lock);
    crew->sleepers++;
    if (!is_wanted(member))
        pthread_cond_wait(&crew->work_came, &crew->lock);
    crew->sleepers--;
    pthread_mutex_unlock(&crew->lock);
}

static void *work(void *argument)
{
    struct member *member = argument;
    struct crew *crew = member->crew;
    pthread_setname_np(pthread_self(), "ingot worker");
    while (!crew->stopping) {
        await_work(member);
        if (drain(crew, (int)(member - crew->members)) && crew->caller_sleeps)
            wake(crew, &crew->work_ended);
    }
    return NULL;
}

static bool has_ended(struct member *caller)
{
    return caller->crew->unfinished == 0;
}

static void await_end(struct crew *crew)
{
    if (spin_until(has_ended, crew->members))
        return;
    pthread_mutex_lock(&crew->lock);
    crew->caller_sleeps = true;
    while (!has_ended(crew->members))
        pthread_cond_wait(&crew->work_ended, &crew->lock);
    crew->caller_sleeps = false;
    pthread_mutex_unlock(&crew->lock);
}

static void crew_run(struct crew *crew, int64_t first_index, int64_t count, pool_task *task, void *argument)
{
    crew->task = task;
    crew->argument = argument;
    crew->first_index = first_index;
    crew->float_state = get_float_state();
    atomic_store_explicit(&crew->unfinished, count, memory_order_relaxed);
    int64_t sharers = min_int(crew->size, count);
    if (ingot_recording(INGOT_OPERATOR_LEVEL))
        trace_note_threads((int)sharers);
    for (int64_t thread = 0; thread < sharers; thread++) {
        uint64_t begin = count * thread / sharers, end = count * (thread + 1) / sharers;
        crew->members[thread].share = end << 32 | begin;
    }
    if (crew->sleepers > 0)
        wake(crew, &crew->work_came);
    if (!drain(crew, 0))
        await_end(crew);
}

// A parent's crew is only memory: its threads are gone, and its lock may be held for ever.
static void crew_free(struct crew *crew)
{
    if (crew && crew->generation == fork_generation()) {
        crew->stopping = true;
        wake(crew, &crew->work_came);
        for (int thread = 1; thread < crew->started; thread++)
            pthread_join(crew->members[thread].thread, NULL);
        pthread_cond_destroy(&crew->work_came);
        pthread_cond_destroy(&crew->work_ended);
        pthread_mutex_destroy(&crew->lock);
    }
    free(crew);
}

// Returns 0 or an error number.
static int start_workers(struct crew *crew)
{
    int status = 0;
    while (status == 0 && crew->started < crew->size) {
        struct member *member = &crew->members[crew->started];
        status = thread_start(&member->thread, work, member);
        crew->started += status == 0;
    }
    return status;
}

// Has only `started` threads if the system allows no more; the others' shares are then taken from them.
static struct crew *crew_create(const struct pool *pool, int *status)
{
    int size = pool->is_capped ? (int)min_int(pool->threads, allowed_processors()) : pool->threads;
    size_t bytes = sizeof(struct crew) + (size_t)size * sizeof(struct member);
    struct crew *crew = aligned_alloc(APART, bytes);
    if (!crew)
        return NULL;
    memset(crew, 0, bytes);
    crew->generation = fork_generation();
    crew->size = size;
    crew->started = 1;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->work_came, NULL);
    pthread_cond_init(&crew->work_ended, NULL);
    for (int thread = 0; thread < size; thread++)
        crew->members[thread].crew = crew;
    *status = start_workers(crew);
    return crew;
}

static struct pool *create(int threads, bool is_capped, struct error *error)
{
    int status = 0;
    struct pool *pool = calloc(1, sizeof *pool);
    if (pool) {
        pool->threads = (int)max_int(threads, 1);
        pool->is_capped = is_capped;
        pool->crew = crew_create(pool, &status);
    }
    if (!pool || !pool->crew)
        fail_no_memory(error);
    else if (status != 0)
        fail(error, INGOT_NO_MEMORY, "could start only %d of %d threads: %s", pool->crew->started,
             pool->crew->size, strerror(status));
    else
        return pool;
    pool_free(pool);
    return NULL;
}

struct pool *pool_create(int threads, struct error *error)
{
    return create(threads, true, error);
}

struct pool *pool_create_uncapped(int threads, struct error *error)
{
    return create(threads, false, error);
}

void pool_free(struct pool *pool)
{
    if (pool)
        crew_free(pool->crew);
    free(pool);
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->threads : 1;
}

// Returns NULL if the pool is in use. Otherwise the caller clears `user` when it is done.
static struct crew *borrow_crew(struct pool *pool)
{
    unsigned generation = fork_generation();
    if (atomic_exchange(&pool->user, generation) == generation)
        return NULL;
    if (!pool->crew || pool->crew->generation != generation) {
        struct crew *inherited = pool->crew;
        int status;
        pool->crew = crew_create(pool, &status);
        crew_free(inherited);
    }
    struct crew *crew = pool->crew;
    if (!crew)
        pool->user = 0;
    return crew;
}

void pool_run(struct pool *pool, int64_t count, pool_task *task, void *argument)
{
    struct crew *crew = count > 1 && pool_threads(pool) > 1 ? borrow_crew(pool) : NULL;
    if (!crew) {
        for (int64_t index = 0; index < count; index++)
            task(argument, index, 0);
        return;
    }
    for (int64_t first = 0; first < count; first += INT32_MAX)
        crew_run(crew, first, min_int(count - first, INT32_MAX), task, argument);
    atomic_store_explicit(&pool->user, 0, memory_order_release);
}
