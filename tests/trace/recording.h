// Short ways to run a profiler in a test.
#ifndef INGOT_TESTS_RECORDING_H
#define INGOT_TESTS_RECORDING_H

#include "testing.h"
#include "trace/profiler.h"

#define DEFAULTS ((ingot_profile_options)INGOT_PROFILE_OPTIONS_INIT)

ingot_profiler *start(ingot_profile_options options);
ingot_profile *take(ingot_profiler *profiler);
ingot_profile *stop(ingot_profiler *profiler);

void record(const char *name, int level);
int count_named(const ingot_profile *profile, const char *name);

#endif
