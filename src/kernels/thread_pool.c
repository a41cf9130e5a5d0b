// The thread pool.
//
// A run deals each thread a contiguous share of the tasks, so that a thread meets the same part of the data
// in one kernel after another. It works from the front of its share, then takes from the back of the others'.
// The caller waits for tasks, never for threads: a worker that has not woken holds nothing up. Workers for
// which there is no processor rest, and are not even woken.
#include "kernels/thread_pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "kernels/float_state.h"
#include "os/clock.h"
#include "os/fork.h"
#include "os/machine.h"
#include "os/thread.h"
#include "trace/trace.h"

enum {
    SPIN_NANOSECONDS = 80000, // about what it costs to sleep and be woken in a virtual machine
    SPINS_PER_CLOCK_READ = 32,
    RUNS_PER_CLOCK_READ = 16,
    RECOUNT_NANOSECONDS = 10000000, // between looks at the affinity masks, each of which is a system call
    APART = 128,                    // bytes: cache lines are fetched in pairs
    FETCHED_AT_ONCE = 1 << 10,      // bytes, between two looks for work
    MOST_FETCHED = 256 << 10,       // of one thread's part, so that it stays in L2
};

struct member {
    _Alignas(APART) _Atomic uint64_t share; // unclaimed tasks: the first in the low half, the end in the high
    struct team *team;
    pthread_t thread;
    _Alignas(APART) unsigned fetching; // the number of an expected range
    size_t fetched;
};

// The last ranges that pool_expect() was given. A torn one only wastes some fetches.
struct expected {
    atomic_uint count;
    atomic_uintptr_t addresses[POOL_EXPECTED];
    atomic_size_t sizes[POOL_EXPECTED];
};

// The threads of one process.
struct team {
    // A worker reads these only while it holds a task, and so while they cannot change.
    pool_task *task;
    void *argument;
    int64_t first_index;
    uint64_t float_state;       // the caller's, so that a result does not depend on which thread made it
    struct cancel_token *token; // likewise
    _Atomic int64_t unfinished;

    _Alignas(APART) atomic_int sleepers;
    atomic_bool caller_sleeps, stopping;
    atomic_int active; // the first so many members work, and the others rest
    const struct expected *expected;
    unsigned generation;
    int size, started; // both count the caller
    pthread_mutex_t lock;
    pthread_cond_t work_came, work_ended, rest_ended;

    _Alignas(APART) unsigned runs; // these two are the caller's
    int64_t next_recount;
    struct member members[];
};

struct pool {
    int threads;
    bool is_capped;
    atomic_int at_once; // the team's `active`, for callers that have not borrowed it
    atomic_uint user;   // the fork generation in which a caller is using it, or 0
    struct team *team;
    struct expected expected;
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void pool_expect(struct pool *pool, const void *data, size_t bytes)
{
    struct expected *expected = &pool->expected;
    unsigned count = expected->count;
    atomic_store_explicit(&expected->addresses[count % POOL_EXPECTED], (uintptr_t)data, memory_order_relaxed);
    atomic_store_explicit(&expected->sizes[count % POOL_EXPECTED], bytes, memory_order_relaxed);
    atomic_store_explicit(&expected->count, count + 1, memory_order_release);
}

// Returns false if there is nothing left to fetch.
static bool fetch_expected(struct member *member)
{
    const struct team *team = member->team;
    unsigned count = team->expected->count;
    if (count - member->fetching > POOL_EXPECTED) {
        member->fetching = count - POOL_EXPECTED;
        member->fetched = 0;
    }
    if (member->fetching == count)
        return false;
    size_t part = team->expected->sizes[member->fetching % POOL_EXPECTED] / (size_t)team->active;
    uintptr_t address = team->expected->addresses[member->fetching % POOL_EXPECTED] +
                        part * (size_t)(member - team->members) + member->fetched;
    for (int i = 0; i < FETCHED_AT_ONCE; i += LINE_BYTES)
        __builtin_prefetch((const void *)(address + i), 0, 2); // NOLINT(performance-no-int-to-ptr)
    member->fetched += FETCHED_AT_ONCE;
    if (member->fetched >= part || member->fetched >= MOST_FETCHED) {
        member->fetching++;
        member->fetched = 0;
    }
    return true;
}

// Returns false if it is time to sleep.
static bool spin_until(bool (*ready)(struct member *member), struct member *member)
{
    int64_t deadline = 0;
    for (;;) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
            if (ready(member))
                return true;
            if (!fetch_expected(member))
                relax();
        }
        int64_t now = monotonic_nanoseconds();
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
static bool drain(struct team *team, int thread)
{
    int64_t done = 0;
    for (int step = 0, active = team->active; step < active; step++) {
        struct member *owner = &team->members[(thread + step) % active];
        for (int64_t task; (task = claim(owner, step == 0)) >= 0; done++) {
            if (done == 0 && thread != 0) {
                set_float_state(team->float_state);
                adopt_cancel_token(team->token);
            }
            if (is_cancelled(MUCH_WORK))
                continue;
            ingot_span span = trace_begin(INGOT_TASK_LEVEL);
            team->task(team->argument, team->first_index + task, thread);
            trace_end(span, "task", INGOT_EVENT_OPERATOR_INNER, INGOT_ROLE_INNER);
        }
    }
    return done > 0 && atomic_fetch_sub(&team->unfinished, done) == done;
}

// Passing through the lock makes sure that a thread on its way to sleep has got there.
static void wake(struct team *team, pthread_cond_t *condition)
{
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(condition);
}

static bool is_wanted(struct member *member)
{
    return !is_empty(member->share) || member->team->stopping;
}

// A sleeper that wakes too late for its share goes back to spinning, so as to be in time for the next.
static void await_work(struct member *member)
{
    struct team *team = member->team;
    if (spin_until(is_wanted, member))
        return;
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    if (!is_wanted(member))
        pthread_cond_wait(&team->work_came, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
}

static void rest(struct team *team, int thread)
{
    pthread_mutex_lock(&team->lock);
    while (thread >= team->active && !team->stopping)
        pthread_cond_wait(&team->rest_ended, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static void *work(void *argument)
{
    struct member *member = argument;
    struct team *team = member->team;
    int thread = (int)(member - team->members);
    thread_set_name("ingot worker");
    while (!team->stopping) {
        if (thread >= team->active)
            rest(team, thread);
        await_work(member);
        if (drain(team, thread) && team->caller_sleeps)
            wake(team, &team->work_ended);
    }
    return NULL;
}

static bool has_ended(struct member *caller)
{
    return caller->team->unfinished == 0;
}

// Only the caller's thread can learn that a run must end, so it goes on asking for the workers' sake.
static void await_end(struct team *team)
{
    if (spin_until(has_ended, team->members))
        return;
    pthread_mutex_lock(&team->lock);
    team->caller_sleeps = true;
    while (!has_ended(team->members)) {
        condition_wait_until(&team->work_ended, &team->lock, monotonic_nanoseconds() + POLL_NANOSECONDS);
        pthread_mutex_unlock(&team->lock);
        is_cancelled(MUCH_WORK);
        pthread_mutex_lock(&team->lock);
    }
    team->caller_sleeps = false;
    pthread_mutex_unlock(&team->lock);
}

// Masks may change at any time, as when a container is given other cores.
static void recount_processors(struct pool *pool, struct team *team)
{
    if (team->runs++ % RUNS_PER_CLOCK_READ != 0 || monotonic_nanoseconds() < team->next_recount)
        return;
    team->next_recount = monotonic_nanoseconds() + RECOUNT_NANOSECONDS;
    struct processors processors = {0};
    int count = add_processors_of(pthread_self(), &processors), before = team->active;
    for (int thread = 1; thread < team->started && count < team->started; thread++)
        count = add_processors_of(team->members[thread].thread, &processors);
    pool->at_once = team->active = (int)min_int(count, team->started);
    if (team->active > before)
        wake(team, &team->rest_ended);
}

static void team_run(struct team *team, int64_t first_index, int64_t count, pool_task *task, void *argument)
{
    team->task = task;
    team->argument = argument;
    team->first_index = first_index;
    team->float_state = get_float_state();
    team->token = current_cancel_token();
    atomic_store_explicit(&team->unfinished, count, memory_order_relaxed);
    int64_t sharers = min_int(team->active, count);
    if (ingot_recording(INGOT_OPERATOR_LEVEL))
        trace_note_threads((int)sharers);
    for (int64_t thread = 0; thread < sharers; thread++) {
        uint64_t begin = count * thread / sharers, end = count * (thread + 1) / sharers;
        team->members[thread].share = end << 32 | begin;
    }
    if (team->sleepers > 0)
        wake(team, &team->work_came);
    if (!drain(team, 0))
        await_end(team);
}

// A parent's team is only memory: its threads are gone, and its lock may be held for ever.
static void team_free(struct team *team)
{
    if (team && team->generation == fork_generation()) {
        team->stopping = true;
        wake(team, &team->work_came);
        wake(team, &team->rest_ended);
        for (int thread = 1; thread < team->started; thread++)
            pthread_join(team->members[thread].thread, NULL);
        pthread_cond_destroy(&team->work_came);
        pthread_cond_destroy(&team->work_ended);
        pthread_cond_destroy(&team->rest_ended);
        pthread_mutex_destroy(&team->lock);
    }
    free(team);
}

// Returns 0 or an error number.
static int start_workers(struct team *team)
{
    int status = 0;
    while (status == 0 && team->started < team->size) {
        struct member *member = &team->members[team->started];
        status = thread_start(&member->thread, work, member);
        team->started += status == 0;
    }
    return status;
}

// Has only `started` threads if the system allows no more; the others' shares are then taken from them.
static struct team *team_create(struct pool *pool, int *status)
{
    int size = pool->threads;
    size_t bytes = sizeof(struct team) + (size_t)size * sizeof(struct member);
    struct team *team = aligned_alloc(APART, bytes);
    if (!team)
        return NULL;
    memset(team, 0, bytes);
    team->expected = &pool->expected;
    team->generation = fork_generation();
    team->size = size;
    team->started = 1;
    team->active = pool->is_capped
                       ? (int)min_int(size, add_processors_of(pthread_self(), &(struct processors){0}))
                       : size;
    pool->at_once = team->active;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->work_came, NULL);
    pthread_cond_init(&team->work_ended, NULL);
    pthread_cond_init(&team->rest_ended, NULL);
    for (int thread = 0; thread < size; thread++)
        team->members[thread].team = team;
    *status = start_workers(team);
    return team;
}

static struct pool *create(int threads, bool is_capped, struct error *error)
{
    int status = 0;
    struct pool *pool = calloc(1, sizeof *pool);
    if (pool) {
        pool->threads = (int)max_int(threads, 1);
        pool->is_capped = is_capped;
        pool->team = team_create(pool, &status);
    }
    if (!pool || !pool->team)
        fail_no_memory(error);
    else if (status != 0)
        fail(error, INGOT_NO_MEMORY, "could start only %d of %d threads: %s", pool->team->started, threads,
             strerror(status));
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
        team_free(pool->team);
    free(pool);
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->threads : 1;
}

int pool_threads_at_once(const struct pool *pool)
{
    return pool->at_once;
}

// Returns NULL if the pool is in use. Otherwise the caller clears `user` when it is done.
static struct team *borrow_team(struct pool *pool)
{
    unsigned generation = fork_generation();
    if (atomic_exchange(&pool->user, generation) == generation)
        return NULL;
    if (!pool->team || pool->team->generation != generation) {
        struct team *inherited = pool->team;
        int status;
        pool->team = team_create(pool, &status);
        team_free(inherited);
    }
    struct team *team = pool->team;
    if (!team)
        pool->user = 0;
    return team;
}

bool pool_run(struct pool *pool, int64_t count, pool_task *task, void *argument)
{
    struct team *team = count > 1 && pool && pool->threads > 1 ? borrow_team(pool) : NULL;
    if (!team) {
        for (int64_t index = 0; index < count && !is_cancelled(index ? MUCH_WORK : 0); index++)
            task(argument, index, 0);
        return !is_cancelled(0);
    }
    if (pool->is_capped)
        recount_processors(pool, team);
    for (int64_t first = 0; first < count; first += INT32_MAX)
        team_run(team, first, min_int(count - first, INT32_MAX), task, argument);
    atomic_store_explicit(&pool->user, 0, memory_order_release);
    return !is_cancelled(0);
}
