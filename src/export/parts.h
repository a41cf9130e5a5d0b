// Which parts of the runtime a program uses.
#ifndef INGOT_EXPORT_PARTS_H
#define INGOT_EXPORT_PARTS_H

#include "export/build_folder.h"
#include "export/runtime_sources.h"
#include "runtime/program.h"

// Starts as {0}.
struct parts {
    unsigned used;
    bool builtin, images; // the sets of sources
};

void note_parts(struct parts *parts, const struct step *step); // of this step, not of those inside it

// The functions and tables that the runtime refers to, but will never reach for this program.
struct words unused_symbols(struct arena *arena, struct parts parts, const struct target *target);

const struct kernel_symbol *find_kernel_symbol(const struct builtin_kernel *kernel);

#endif
