// The command line of the system's C compiler: $INGOT_CC, or else cc.
#ifndef INGOT_CODEGEN_COMPILER_H
#define INGOT_CODEGEN_COMPILER_H

#include "codegen/tools.h"
#include "kernels/target.h"

const char *compiler_name(void);

// The flags that decide what code is made, ending with NULL. Returns their number, which leaves room for
// more.
enum { MOST_COMPILER_FLAGS = 24 };
int compiler_flags(const struct target *target, const char *flags[MOST_COMPILER_FLAGS]);

// Writes the source as STEM.c, and returns the run that compiles it into the shared library STEM.so. Throws
// if it cannot be written.
struct tool_run prepare_compiler(struct arena *arena, const char *const flags[MOST_COMPILER_FLAGS],
                                 const char *stem, const char *source);

#endif
