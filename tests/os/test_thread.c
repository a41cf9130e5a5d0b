// Threads' names, and waits with a time limit.
#include "os/thread.h"
#include "testing.h"

static pthread_mutex_t lock;

static void *try_to_lock(void *argument)
{
    thread_set_name("a name that is too long to keep");
    thread_get_name(argument);
    bool locked = mutex_lock_until(&lock, monotonic_nanoseconds() + NANOSECONDS_PER_MILLISECOND);
    if (locked)
        pthread_mutex_unlock(&lock);
    return locked ? argument : NULL;
}

static bool another_thread_can_lock(void)
{
    char name[THREAD_NAME_BYTES];
    pthread_t thread;
    void *result;
    assert_int_equal(thread_start(&thread, try_to_lock, name), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_string_equal(name, "a name that is ");
    return result != NULL;
}

TEST(a_recursive_mutex_is_held_until_its_last_unlock)
{
    mutex_init_recursive(&lock);
    assert_true(mutex_lock_until(&lock, 0) && mutex_lock_until(&lock, 0));
    pthread_mutex_unlock(&lock);
    assert_false(another_thread_can_lock());
    pthread_mutex_unlock(&lock);
    assert_true(another_thread_can_lock());
}

TEST(a_wait_gives_up_only_at_its_deadline)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    int64_t deadline = monotonic_nanoseconds() + NANOSECONDS_PER_MILLISECOND;
    pthread_mutex_lock(&mutex);
    while (condition_wait_until(&never, &mutex, deadline))
        continue;
    pthread_mutex_unlock(&mutex);
    assert_true(monotonic_nanoseconds() >= deadline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recursive_mutex_is_held_until_its_last_unlock),
        cmocka_unit_test(a_wait_gives_up_only_at_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
