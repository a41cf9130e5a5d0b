// --time-passes.
#ifndef INGOT_CLI_SESSION_COMPILE_TIME_H
#define INGOT_CLI_SESSION_COMPILE_TIME_H

#include "support/json.h"

// Prints where a model's compile time has gone, by its statistics, on standard error.
void report_compile_time(const json_t *stats);

// The same, for a command that has no model loaded.
void report_time_of_load(const char *path, const ingot_options *options);

#endif
