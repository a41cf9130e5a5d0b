// --time-passes.
#ifndef INGOT_CLI_SESSION_COMPILE_TIME_H
#define INGOT_CLI_SESSION_COMPILE_TIME_H

#include <ingot/ingot.h>

// Prints where the model's compile time has gone so far, on standard error.
void report_compile_time(const ingot_model *model);

// The same, for a command that has no model loaded.
void report_time_of_load(const char *path, const ingot_options *options);

#endif
