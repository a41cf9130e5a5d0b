// The log of a compilation's stages.
#include <unistd.h>

#include "recording.h"
#include "trace/stages.h"

static struct stage_log *compile(struct arena *arena, int nodes)
{
    struct stage_log *log = stage_log_create(arena);
    stage_begin(log, "passes");
    for (int i = 0; i < 2; i++) {
        stage_begin(log, "fold");
        usleep(10000);
        stage_count_nodes(log, nodes - i, nodes - i - 1);
        stage_end(log);
    }
    stage_end(log);
    return log;
}

TEST(rows_are_the_profilers_events)
{
    struct arena arena = {0};
    ingot_profiler *profiler = start(DEFAULTS);
    struct stage_log *log = compile(&arena, 10);
    ingot_profile *profile = stop(profiler);
    struct stage_row *rows;
    assert_int_equal(stage_rows(log, &arena, &rows), 2);
    assert_string_equal(rows[0].name, "passes");
    assert_int_equal(rows[0].nodes_before, -1);
    assert_int_equal(rows[1].calls, 2);
    assert_int_equal(rows[1].nodes_before, 10);
    assert_int_equal(rows[1].nodes_after, 8);
    assert_true(rows[1].seconds > 0.0199);

    const struct profile_event *passes = &profile->threads[0].events[0];
    assert_int_equal(profile->event_count, 3);
    assert_int_equal(passes->type, INGOT_EVENT_COMPILE);
    double total = (double)(passes->end - passes->begin) * 1e-9;
    assert_float_equal(rows[0].seconds + rows[1].seconds, total, total / 1000);
    assert_float_equal(rows[0].seconds, (double)passes->self * 1e-9, total / 1000);
    snapshot_free(profile);
    arena_free(&arena);
}

TEST(open_stages_are_left_out)
{
    struct arena arena = {0};
    struct stage_log *log = compile(&arena, 5);
    stage_begin(log, "abandoned");
    struct stage_row *rows;
    assert_int_equal(stage_rows(log, &arena, &rows), 2);
    arena_free(&arena);
}

TEST(lists_batches_slowest_first)
{
    struct arena arena = {0};
    struct stage_log *log = stage_log_create(&arena);
    char name[] = "quick";
    uint64_t begin = trace_ticks();
    stage_add_batch(log, begin, trace_ticks(), (const char *[]){name}, (const char *[]){"a"}, 1);
    name[0] = '\0';
    usleep(2000);
    stage_add_batch(log, begin, trace_ticks(), (const char *[]){"slow", "slower"},
                    (const char *[]){"ab", "abc"}, 2);

    struct stage_batch *batches;
    assert_int_equal(stage_batches(log, &arena, &batches), 2);
    assert_int_equal(batches[0].function_count, 2);
    assert_int_equal(batches[0].lengths[1], 3);
    assert_true(batches[0].seconds > 0.0019);
    assert_string_equal(batches[1].functions[0], "quick");
    struct stage_row *rows;
    assert_int_equal(stage_rows(log, &arena, &rows), 0);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_the_profilers_events),
        cmocka_unit_test(open_stages_are_left_out),
        cmocka_unit_test(lists_batches_slowest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
