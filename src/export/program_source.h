// A Program as C source.
#ifndef INGOT_EXPORT_PROGRAM_SOURCE_H
#define INGOT_EXPORT_PROGRAM_SOURCE_H

#include "export/literals.h"
#include "export/parts.h"

struct program_source {
    struct literals data;     // defines what export/standalone/state.h declares
    struct text declarations; // that must come before it
    struct text functions;    // the fused kernels: a file of their own, for the target's instruction set
    struct map function_names;
    struct parts parts;
};

// The last piece of its weights is the texts, which `weight_bytes` does not count.
struct program_source print_program(struct arena *arena, const struct deployment *deployment);

#endif
