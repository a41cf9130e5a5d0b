// Regular expressions in RE2's syntax, as RegexFullMatch has them.
#ifndef INGOT_COMPILER_ONNX_PATTERN_H
#define INGOT_COMPILER_ONNX_PATTERN_H

#include "base/arena.h"
#include "kernels/builtin/match.h"

struct pattern {
    int count;
    const struct pattern_step *steps; // in the arena
};

// Throws with INGOT_BAD_MODEL for a broken pattern, and with INGOT_UNSUPPORTED for syntax that Ingot lacks.
struct pattern compile_pattern(struct arena *arena, const char *text);

#endif
