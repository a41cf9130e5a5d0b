// Starts, steps and stops the profiler, as <ingot/profile.h> describes. Any thread may call these.
#ifndef INGOT_TRACE_PROFILER_H
#define INGOT_TRACE_PROFILER_H

#include "trace/snapshot.h"

// NULL, with the error set, for a bad option or when another is running.
struct ingot_profiler *profiler_start(const ingot_profile_options *options, struct error *error);
bool profiler_step(struct ingot_profiler *profiler);
bool profiler_take(struct ingot_profiler *profiler, struct ingot_profile **profile, struct error *error);
bool profiler_stop(struct ingot_profiler *profiler, struct ingot_profile **profile, struct error *error);

// Takes over a table whose model is being freed. False if no profiler is running, so that no event names it.
bool profiler_keep_table(struct kernel_table *table);

#endif
