// Prefetches the next row of a kernel that makes several passes over each.
#ifndef INGOT_CODEGEN_CPU_PREFETCH_H
#define INGOT_CODEGEN_CPU_PREFETCH_H

#include "codegen/cpu_stage.h"

// Before the vector loop, and inside it. Both print nothing for most stages.
void print_prefetch_addresses(const struct cpu_stage *plan);
void print_prefetches(const struct cpu_stage *plan);

#endif
