// Runs the system's C compiler: $INGOT_CC, or else cc.
#ifndef INGOT_CODEGEN_COMPILER_H
#define INGOT_CODEGEN_COMPILER_H

#include <stdint.h>

#include "codegen/tools.h"
#include "cpu/target.h"

const char *compiler_name(void);

// The flags that decide what code is made, ending with NULL.
enum { MOST_COMPILER_FLAGS = 24 };
void compiler_flags(const struct target *target, const char *flags[MOST_COMPILER_FLAGS]);

struct compilation {
    const char *source;
    // Set by compile_all():
    const char *library; // its path in the folder
    const char *failure; // NULL on success
    uint64_t begin, end; // by stage_clock(); 0 if no compiler started
};

// Compiles each source into a shared library, all at once. Compilers still running after `seconds` are
// killed.
void compile_all(struct arena *arena, const struct target *target, const char *folder,
                 struct compilation *compilations, int count, double seconds);

#endif
