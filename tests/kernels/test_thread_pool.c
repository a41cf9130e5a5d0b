// The thread pool: every task once, under contention, across sleeps and across forks.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/thread_pool.h"
#include "testing.h"

enum { THREADS = 3, MAX_TASKS = 200, PATIENCE_SECONDS = 60 };

extern void __tsan_init(void) __attribute__((weak));

struct tally {
    int runs[MAX_TASKS]; // plain, so that ThreadSanitizer checks the pool's ordering
    atomic_bool busy[THREADS], overlapped;
};

static void count_task(void *argument, int64_t index, int thread)
{
    struct tally *tally = argument;
    if (thread < 0 || thread >= THREADS || atomic_exchange(&tally->busy[thread], true)) {
        tally->overlapped = true;
        return;
    }
    tally->runs[index]++;
    tally->busy[thread] = false;
}

static bool runs_each_once(struct pool *pool, int count)
{
    struct tally tally = {0};
    pool_run(pool, count, count_task, &tally);
    for (int i = 0; i < MAX_TASKS; i++)
        if (tally.runs[i] != (i < count))
            return false;
    return !tally.overlapped;
}

static struct pool *create(void)
{
    struct error error = {0};
    struct pool *pool = pool_create_uncapped(THREADS, &error);
    assert_non_null(pool);
    assert_int_equal(pool_threads(pool), THREADS);
    return pool;
}

TEST(expected_memory_is_never_read)
{
    struct pool *pool = create();
    for (size_t bytes = 0; bytes < 1 << 20; bytes = 3 * bytes + 1) {
        void *freed = mmap(NULL, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pool_expect(pool, freed, bytes);
        munmap(freed, bytes + 1);
        assert_true(runs_each_once(pool, MAX_TASKS));
        usleep(200);
    }
    pool_free(pool);
}

static void await(atomic_int *counter, int value)
{
    while (*counter < value)
        usleep(100);
}

// Ends only if THREADS tasks run at once.
static void meet(void *arrived, int64_t index, int thread)
{
    (void)index;
    (*(atomic_int *)arrived)++;
    await(arrived, THREADS);
    if (thread != 0)
        usleep(2000); // long enough for the caller to fall asleep
}

static void use_every_thread(struct pool *pool)
{
    atomic_int arrived = 0;
    pool_run(pool, THREADS, meet, &arrived);
}

TEST(each_task_runs_once)
{
    struct pool *pool = create();
    for (int round = 0; round < 20000; round++)
        assert_true(runs_each_once(pool, round % MAX_TASKS));
    pool_free(pool);
    assert_true(runs_each_once(NULL, 5));
    assert_int_equal(pool_threads(NULL), 1);
}

TEST(sleepers_are_woken)
{
    struct pool *pool = create();
    for (int round = 0; round < 20; round++) {
        usleep(round * 50);
        use_every_thread(pool);
        assert_true(runs_each_once(pool, MAX_TASKS));
    }
    pool_free(pool);
}

static void stall_first(void *done, int64_t index, int thread)
{
    (void)thread;
    if (index == 0)
        await(done, MAX_TASKS - 1);
    (*(atomic_int *)done)++;
}

TEST(a_slow_thread_loses_the_rest_of_its_share)
{
    struct pool *pool = create();
    atomic_int done = 0;
    pool_run(pool, MAX_TASKS, stall_first, &done);
    assert_int_equal(done, MAX_TASKS);
    pool_free(pool);
}

static void nest(void *pool, int64_t index, int thread)
{
    (void)thread;
    if (!runs_each_once(pool, (int)index))
        raise(SIGABRT);
}

TEST(a_task_may_use_the_pool)
{
    struct pool *pool = create();
    pool_run(pool, MAX_TASKS, nest, pool);
    assert_true(runs_each_once(pool, MAX_TASKS));
    pool_free(pool);
}

static void *call_often(void *pool)
{
    for (int round = 0; round < 3000; round++)
        if (!runs_each_once(pool, round % MAX_TASKS))
            return NULL;
    return pool;
}

TEST(callers_may_overlap)
{
    struct pool *pool = create();
    pthread_t callers[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call_often, pool), 0);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(callers[i], &result);
        assert_non_null(result);
    }
    pool_free(pool);
}

static void check_child(struct pool *pool, bool runs)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        if (runs)
            use_every_thread(pool);
        bool is_right = !runs || runs_each_once(pool, MAX_TASKS);
        pool_free(pool);
        _exit(!is_right);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static atomic_int holding, released;

static void hold(void *argument, int64_t index, int thread)
{
    (void)argument;
    (void)index;
    (void)thread;
    holding++;
    await(&released, 1);
}

static void *hold_pool(void *pool)
{
    pool_run(pool, THREADS, hold, NULL);
    return NULL;
}

TEST(a_forked_child_gets_threads_of_its_own)
{
    if (__tsan_init) {
        print_message("ThreadSanitizer allows no threads in the child of a threaded process\n");
        skip();
    }
    struct pool *pool = create();
    use_every_thread(pool);
    check_child(pool, true);
    check_child(pool, false);

    pthread_t caller;
    assert_int_equal(pthread_create(&caller, NULL, hold_pool, pool), 0);
    await(&holding, THREADS);
    check_child(pool, true);
    released = 1;
    pthread_join(caller, NULL);
    use_every_thread(pool);
    pool_free(pool);
}

// The caller's task ends once a worker has begun the other, which ends only when the caller has asked again.
struct standoff {
    struct pool *pool;
    atomic_bool worker_began, caller_is_done;
};

static int stop_once_waiting(void *argument)
{
    return ((struct standoff *)argument)->caller_is_done;
}

static void stand_off(void *argument, int64_t index, int thread)
{
    (void)index;
    struct standoff *standoff = argument;
    if (thread != 0)
        standoff->worker_began = true;
    while (thread == 0 ? !standoff->worker_began : !is_cancelled(MUCH_WORK))
        usleep(100);
    standoff->caller_is_done = true;
}

static bool run_standoff(void *argument, struct error *error)
{
    (void)error;
    assert_false(pool_run(((struct standoff *)argument)->pool, 2, stand_off, argument));
    return true;
}

TEST(a_caller_that_waits_can_still_stop_a_worker)
{
    struct pool *pool = pool_create_uncapped(2, &(struct error){0});
    struct standoff standoff = {.pool = pool};
    struct cancel_token token = {.poll = stop_once_waiting, .poll_argument = &standoff};
    struct error error = {0};
    assert_false(run_cancellable(&token, run_standoff, &standoff, &error));
    assert_int_equal(error.status, INGOT_CANCELLED);
    error_clear(&error);
    pool_free(pool);
}

int main(void)
{
    alarm(PATIENCE_SECONDS); // a fault here is usually a hang
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once),
        cmocka_unit_test(expected_memory_is_never_read),
        cmocka_unit_test(sleepers_are_woken),
        cmocka_unit_test(a_slow_thread_loses_the_rest_of_its_share),
        cmocka_unit_test(a_task_may_use_the_pool),
        cmocka_unit_test(callers_may_overlap),
        cmocka_unit_test(a_caller_that_waits_can_still_stop_a_worker),
        cmocka_unit_test(a_forked_child_gets_threads_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
