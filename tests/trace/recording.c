// Short ways to run a profiler in a test.
#include "recording.h"

#include <string.h>

ingot_profiler *start(ingot_profile_options options)
{
    struct error error = {0};
    ingot_profiler *profiler = profiler_start(&options, &error);
    assert_non_null(profiler);
    return profiler;
}

ingot_profile *take(ingot_profiler *profiler)
{
    struct error error = {0};
    ingot_profile *profile;
    assert_true(profiler_take(profiler, &profile, &error));
    return profile;
}

ingot_profile *stop(ingot_profiler *profiler)
{
    struct error error = {0};
    ingot_profile *profile;
    assert_true(profiler_stop(profiler, &profile, &error));
    return profile;
}

void record(const char *name, int level)
{
    trace_end(trace_begin(level), name, INGOT_DEFAULT_TYPE, INGOT_DEFAULT_ROLE);
}

int count_named(const ingot_profile *profile, const char *name)
{
    int count = 0;
    for (int i = 0; i < profile->thread_count; i++) {
        for (int j = 0; j < profile->threads[i].event_count; j++)
            count += strcmp(profile->threads[i].events[j].name, name) == 0;
    }
    return count;
}
