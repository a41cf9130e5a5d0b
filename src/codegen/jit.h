// Turns nests into native functions: prints them as C, then takes each from the disk cache or compiles it.
#ifndef INGOT_CODEGEN_JIT_H
#define INGOT_CODEGEN_JIT_H

#include "base/text.h"
#include "kernels/fused/nest.h"
#include "kernels/target.h"
#include "trace/stages.h"

struct jit_item {
    const struct nest *nest;
    // Set by jit_build():
    nest_function *function; // NULL if it could not be had
    const char *name;        // a hash of the function's content
};

struct jit_result {
    int generated;             // distinct functions
    int compiled, cache_hits;  // of those
    int reused;                // items that share an earlier item's function
    const char *failure;       // why some item has no function, or NULL
    const char *cache_problem; // why the disk cache could not serve or keep one, or NULL
};

// Functions and text live as long as `arena`. Up to `jobs` compilers run at once. It throws only for lack
// of memory or a cancel: a compiler that is missing, fails or hangs is a `failure`.
struct jit_result jit_build(struct arena *arena, const struct target *target, struct jit_item *items,
                            int count, int jobs, struct stage_log *log);

// The C function for one nest, without the prelude that all share.
const char *jit_source(struct arena *arena, const struct target *target, const struct nest *nest);
const char *jit_prelude(void);

const char *compiler_name(void); // $INGOT_CC, or else cc
void add_compiler_flags(struct words *command,
                        const struct target *target); // all that decide what code is made

#endif
