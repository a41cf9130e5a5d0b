// The CPU's schedule for a nest, printed as C.
#ifndef INGOT_CODEGEN_CPU_NEST_H
#define INGOT_CODEGEN_CPU_NEST_H

#include "base/arena.h"
#include "kernels/fused/nest.h"

// The braces of a nest_function whose parameter is `call`. The same text serves every instruction set.
const char *print_cpu_nest(struct arena *arena, const struct nest *nest);

// What that text needs before it. The build makes this from the prelude headers.
extern const char cpu_prelude[];

#endif
