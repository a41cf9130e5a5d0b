// Turns the cache hints on a stage's stores into streaming stores. Hints on loads have no effect on a CPU.
#ifndef INGOT_CODEGEN_CPU_STREAMING_H
#define INGOT_CODEGEN_CPU_STREAMING_H

#include "codegen/cpu_stage.h"

// The condition that the hint on instruction `index` sets, or NULL unless it is a store that can stream.
const char *streaming_mark(const struct cpu_stage *plan, int index);

// The whole test for such a store, in the run that starts at `row` when the vector loop is at 0.
const char *streaming_test(const struct cpu_stage *plan, int index, const char *row);

// If a store can stream, prints a copy of the vector loop that takes `i` over the whole vectors when one
// does.
void print_streaming_loop(const struct cpu_stage *plan);

// What must run before the function returns.
void print_streaming_fences(const struct cpu_stage *plan);

#endif
