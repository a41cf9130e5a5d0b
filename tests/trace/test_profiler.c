// What the profiler keeps, and what its snapshot says, on one thread.
#include <string.h>
#include <unistd.h>

#include "recording.h"

TEST(keeps_levels_up_to_its_own)
{
    record("before", 0);
    ingot_profiler *profiler = start(DEFAULTS);
    record("operator", INGOT_OPERATOR_LEVEL);
    record("user", INGOT_DEFAULT_LEVEL);
    record("detail", INGOT_DEFAULT_LEVEL + 1);
    record("negative", -1);
    ingot_profile *profile = stop(profiler);
    assert_false(ingot_recording(0));
    assert_int_equal(profile->event_count, 2);
    assert_string_equal(profile->threads[0].events[0].name, "operator");
    assert_int_equal(profile->threads[0].events[1].level, INGOT_DEFAULT_LEVEL);
    assert_int_equal(profile->threads[0].id, gettid());
    snapshot_free(profile);
}

TEST(times_agree_with_the_monotonic_clock)
{
    ingot_profiler *profiler = start(DEFAULTS);
    ingot_span span = trace_begin(1);
    usleep(20000);
    trace_end(span, "sleep", INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    ingot_profile *profile = stop(profiler);
    const struct profile_event *event = &profile->threads[0].events[0];
    assert_in_range(event->end - event->begin, 19900000, profile->end);
    snapshot_free(profile);
}

static void submit(const char *name, uint64_t origin, uint64_t begin, uint64_t end, ingot_event_role role)
{
    struct trace_record event = {
        .begin = origin + 1000 * begin, .end = origin + 1000 * end, .name = name, .role = (uint8_t)role};
    trace_submit(&event);
}

TEST(resolves_nesting_with_overlaps)
{
    ingot_profiler *profiler = start(DEFAULTS);
    uint64_t origin = trace_ticks();
    submit("leaf", origin, 10, 30, INGOT_ROLE_INNER);
    submit("first", origin, 10, 30, INGOT_ROLE_ORDINARY);
    submit("overlapping", origin, 20, 50, INGOT_ROLE_ORDINARY);
    submit("special", origin, 5, 90, INGOT_ROLE_SPECIAL);
    submit("outer", origin, 0, 100, INGOT_ROLE_ORDINARY);
    submit("after", origin, 100, 110, INGOT_ROLE_ORDINARY);
    ingot_profile *profile = stop(profiler);

    const char *names[] = {"outer", "special", "first", "leaf", "overlapping", "after"};
    int parents[] = {NO_PARENT, NO_PARENT, 0, 2, 0, NO_PARENT};
    int depths[] = {0, 0, 1, 2, 1, 0};
    const struct profile_event *events = profile->threads[0].events;
    assert_int_equal(profile->event_count, COUNT_OF(names));
    for (int i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(events[i].name, names[i]);
        assert_int_equal(events[i].parent, parents[i]);
        assert_int_equal(events[i].depth, depths[i]);
    }
    assert_true(events[0].self > 0);
    assert_int_equal(events[0].self, events[0].end - events[0].begin - (events[4].end - events[2].begin));
    assert_int_equal(events[2].self, 0);
    snapshot_free(profile);
}

TEST(copies_transient_names)
{
    char name[1200] = "8 bytes!";
    ingot_profiler *profiler = start(DEFAULTS);
    trace_add_copy(trace_begin(1), name, INGOT_EVENT_COPY, INGOT_ROLE_UNIQUE);
    record("8 bytes!", 1);
    trace_add_copy(trace_begin(1), "", INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    for (size_t i = 0; i + 4 < sizeof name; i += 3)
        memcpy(name + i, "字", 4);
    trace_add_copy(trace_begin(1), name, INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    ingot_profile *profile = stop(profiler);

    const struct profile_event *events = profile->threads[0].events;
    assert_int_equal(count_named(profile, "8 bytes!"), 2);
    assert_int_equal(count_named(profile, ""), 1);
    name[999] = '\0';
    assert_int_equal(count_named(profile, name), 1);
    assert_ptr_equal(events[0].name, events[1].name);
    assert_int_equal(events[0].type, INGOT_EVENT_COPY);
    assert_int_equal(events[0].role, INGOT_ROLE_UNIQUE);
    snapshot_free(profile);
}

TEST(counts_dropped_events_and_makes_room_on_take)
{
    ingot_profile_options options = DEFAULTS;
    options.buffer_bytes = 4096;
    ingot_profiler *profiler = start(options);
    for (int i = 0; i < 200; i++)
        record("first", 1);
    ingot_profile *first = take(profiler);
    record("second", 1);
    ingot_profile *second = stop(profiler);
    assert_int_equal(first->event_count, 128);
    assert_int_equal(first->dropped, 72);
    assert_int_equal(second->event_count, 1);
    assert_int_equal(second->dropped, 0);
    snapshot_free(first);
    snapshot_free(second);
}

TEST(kernel_details_outlive_their_model)
{
    char node_name[] = "/layer1/Conv";
    struct trace_node node = {node_name, "Conv", 1, NULL};
    struct trace_kernel kernel = {.id = 7, .name = "conv", .kind = "heavy", .nodes = &node, .node_count = 1};
    ingot_profiler *profiler = start(DEFAULTS);
    for (int i = 0; i < 2; i++) {
        struct arena model = {0};
        const struct kernel_table *table = kernel_table_create(&model, &kernel, 1);
        trace_end_kernel(trace_begin(1), &table->kernels[0], 100, 10);
        trace_end_kernel(trace_begin(1), &table->kernels[0], INT64_MAX, 20);
        arena_free(&model);
    }
    node_name[0] = '\0';
    ingot_profile *profile = stop(profiler);

    const struct profile_event *events = profile->threads[0].events;
    assert_int_equal(count_named(profile, "conv"), 4);
    assert_int_equal(events[0].type, INGOT_EVENT_KERNEL);
    assert_int_equal(events[0].kernel->id, 7);
    assert_string_equal(events[0].kernel->nodes[0].name, "/layer1/Conv");
    assert_ptr_equal(events[0].kernel, events[1].kernel);
    assert_int_not_equal(events[0].kernel->table, events[2].kernel->table);
    assert_int_equal(events[1].flops, INT64_MAX);
    assert_int_equal(events[1].bytes, 20);
    snapshot_free(profile);
}

TEST(follows_the_schedule)
{
    ingot_profile_options options = DEFAULTS;
    options.skip = options.warm_up = 1;
    options.record = options.repeat = 2;
    const char *plan = "-wrR-wrR----"; // off, warming up, recorded, and the last recorded of a cycle
    ingot_profiler *profiler = start(options);
    for (const char *step = plan; *step; step++) {
        assert_int_equal(ingot_recording(1), *step != '-');
        record(strchr("rR", *step) ? "kept" : "lost", 1);
        assert_int_equal(profiler_step(profiler), *step == 'R');
    }
    ingot_profile *profile = stop(profiler);
    assert_int_equal(profile->steps, 4);
    assert_int_equal(profile->event_count, 8);
    assert_int_equal(count_named(profile, "kept"), 4);
    assert_int_equal(count_named(profile, "step"), 4);
    assert_int_equal(profile->threads[0].events[1].parent, 0);
    snapshot_free(profile);
}

TEST(leaves_out_an_event_begun_under_an_earlier_profiler)
{
    ingot_profiler *profiler = start(DEFAULTS);
    ingot_span span = trace_begin(1);
    usleep(1);
    snapshot_free(stop(profiler));
    profiler = start(DEFAULTS);
    trace_end(span, "stale", INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
    ingot_profile *profile = stop(profiler);
    assert_int_equal(profile->thread_count, 0);
    snapshot_free(profile);
}

static void assert_refused(ingot_profile_options options, const char *cause)
{
    struct error error = {0};
    assert_null(profiler_start(&options, &error));
    assert_int_equal(error.status, INGOT_BAD_ARGUMENT);
    assert_non_null(strstr(error_message(&error), cause));
    error_clear(&error);
}

TEST(refuses_bad_options_and_a_second_profiler)
{
    assert_refused((ingot_profile_options){.level = 256}, "level is 256");
    assert_refused((ingot_profile_options){.record = -1}, "record -1");
    assert_refused((ingot_profile_options){.skip = 1}, "records no step");
    assert_refused((ingot_profile_options){.buffer_bytes = SIZE_MAX}, "buffer_bytes");
    ingot_profiler *profiler = start(DEFAULTS);
    assert_refused(DEFAULTS, "already running");
    snapshot_free(stop(profiler));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_levels_up_to_its_own),
        cmocka_unit_test(times_agree_with_the_monotonic_clock),
        cmocka_unit_test(resolves_nesting_with_overlaps),
        cmocka_unit_test(copies_transient_names),
        cmocka_unit_test(counts_dropped_events_and_makes_room_on_take),
        cmocka_unit_test(kernel_details_outlive_their_model),
        cmocka_unit_test(follows_the_schedule),
        cmocka_unit_test(leaves_out_an_event_begun_under_an_earlier_profiler),
        cmocka_unit_test(refuses_bad_options_and_a_second_profiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
