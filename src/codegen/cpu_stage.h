// Prints one stage's instructions for a CPU, inside loops that cpu_nest.c prints.
//
// The vector loop runs `i` from `begin` to `end`. Instruction k is the variable vk. Local k is the variable
// localk, or an array of that name if it has a value for each column or inner position.
#ifndef INGOT_CODEGEN_CPU_STAGE_H
#define INGOT_CODEGEN_CPU_STAGE_H

#include "codegen/cpu_plan.h"

// A tail has `count` elements, fewer than LANES. A streaming body streams store k if streamsk is true.
enum body { BODY_WHOLE, BODY_STREAMING, BODY_TAIL };

void print_hoisted(const struct cpu_stage *plan);
void print_body(const struct cpu_stage *plan, enum body body);

// The vector loop from `first` to its end, one element at a time.
void print_scalar_loop(const struct cpu_stage *plan, const char *first);

// If the stage only moves adjacent elements, a statement that copies `count` of them from `first`. Else NULL.
const char *spell_copy(const struct cpu_stage *plan, const char *first, const char *count);

#endif
