// The evaluator: runs a nest with no generated code, one op at a time over a tile that stays in L1.
#ifndef INGOT_KERNELS_FUSED_EVALUATOR_H
#define INGOT_KERNELS_FUSED_EVALUATOR_H

#include "kernels/cancel.h"
#include "kernels/fused/nest.h"
#include "kernels/target.h"

// The scratch that one call needs: a multiple of 64.
size_t evaluator_scratch_bytes(const struct nest *nest, const int64_t *dims);

// Does what the nest's generated function would, within rounding. Allocates nothing. Leaves the work
// unfinished if the work is cancelled.
void evaluate_nest(enum isa isa, const struct nest *nest, const struct nest_call *call);

#endif
