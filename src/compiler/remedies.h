// Tells a program's kernels, for the reports, what would make each faster.
#ifndef INGOT_COMPILER_REMEDIES_H
#define INGOT_COMPILER_REMEDIES_H

#include "compiler/compile.h"

// Once its code has been generated.
void find_remedies(const struct compilation *compilation, struct module *module,
                   const struct program *program);

#endif
