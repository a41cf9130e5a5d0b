// Which parts of the runtime a program uses.
#ifndef INGOT_DEPLOY_PARTS_H
#define INGOT_DEPLOY_PARTS_H

#include "deploy/recipe.h"
#include "deploy/workshop.h"
#include "runtime/program.h"

// Starts as {0}.
struct parts {
    unsigned used;
    bool irregular, images; // the sets of sources
};

void note_parts(struct parts *parts, const struct step *step); // of this step, not of those inside it

// The functions and tables that the runtime refers to, but will never reach for this program.
struct words unused_symbols(struct arena *arena, struct parts parts, const struct target *target);

const struct kernel_symbol *find_kernel_symbol(const struct library_kernel *kernel);

#endif
