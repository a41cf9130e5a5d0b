// --time-passes.
#ifndef INGOT_CLI_COMPILE_TIME_H
#define INGOT_CLI_COMPILE_TIME_H

#include <ingot/ingot.h>

// Prints where the model's compile time has gone so far, on standard error.
void report_compile_time(const ingot_model *model);

#endif
