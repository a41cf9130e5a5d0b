// The profiler among threads and forks.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recording.h"

enum { THREADS = 3, EVENTS = 1000 };

static void *record_some(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < EVENTS; i++)
        record("work", 1);
    return unused;
}

TEST(buffers_outlive_their_threads)
{
    ingot_profiler *profiler = start(DEFAULTS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_some, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ingot_profile *profile = stop(profiler);
    assert_int_equal(profile->thread_count, THREADS);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(profile->threads[i].event_count, EVENTS);
        assert_string_equal(profile->threads[i].name, "worker");
    }
    snapshot_free(profile);
}

static void *run_models_until(void *finished)
{
    while (!*(atomic_bool *)finished) {
        struct arena model = {0};
        const struct kernel_table *table =
            kernel_table_create(&model, &(struct trace_kernel){.name = "work"}, 1);
        for (int i = 0; i < 20; i++) {
            ingot_span outer = trace_begin(1);
            trace_end_kernel(trace_begin(1), table->kernels, 1, 2);
            if (outer.begin)
                trace_add_copy(outer, "work", INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
        }
        arena_free(&model);
        sched_yield();
    }
    return NULL;
}

static size_t check_and_free(ingot_profile *profile)
{
    size_t count = profile->event_count;
    assert_int_equal(count_named(profile, "work"), count);
    snapshot_free(profile);
    return count;
}

TEST(starts_and_stops_while_others_record)
{
    static atomic_bool finished;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_models_until, &finished), 0);
    ingot_profile_options options = DEFAULTS;
    options.buffer_bytes = 16384;
    size_t seen = 0;
    for (int round = 0; round < 100 || (!seen && round < 10000); round++) {
        ingot_profiler *profiler = start(options);
        usleep(100);
        seen += check_and_free(take(profiler));
        seen += check_and_free(stop(profiler));
    }
    finished = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_true(seen > 0);
}

static bool child_starts_afresh(ingot_profiler *inherited)
{
    struct error error = {0};
    bool was_off = !ingot_recording(0);
    ingot_profiler *own = profiler_start(&DEFAULTS, &error);
    ingot_profile *old, *fresh;
    if (!own || !profiler_stop(inherited, &old, &error))
        return false;
    record("child", 1);
    return profiler_stop(own, &fresh, &error) && was_off && old->event_count == 0 &&
           fresh->event_count == 1 && fresh->threads[0].id == getpid();
}

TEST(a_forked_child_starts_afresh)
{
    ingot_profiler *profiler = start(DEFAULTS);
    record("parent", 1);
    pid_t child = fork();
    if (child == 0)
        _exit(child_starts_afresh(profiler) ? 0 : 1);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    record("parent", 1);
    ingot_profile *profile = stop(profiler);
    assert_int_equal(status, 0);
    assert_int_equal(profile->event_count, 2);
    snapshot_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_outlive_their_threads),
        cmocka_unit_test(starts_and_stops_while_others_record),
        cmocka_unit_test(a_forked_child_starts_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
