// Writes a Program as a self-contained library, with its header.
#ifndef INGOT_EXPORT_EXPORT_H
#define INGOT_EXPORT_EXPORT_H

#include "base/map.h"
#include "runtime/program.h"

// Where a library goes, what it is called and what it runs on.
struct destination {
    const char *library, *header;
    const char *name; // a C identifier
    bool is_static;
    struct target target;
};

// `name` and `target` may be NULL. Throws, with the reason, if one of the three will not do.
struct destination choose_destination(struct arena *arena, const char *library, const char *name,
                                      const char *target);

// A Program does not say how large all its arrays and weights are, so its arena keeps account.
struct sized_arena {
    struct arena *arena; // for the account itself
    struct arena watched;
    struct map sizes; // by address
};

struct sized_arena *sized_arena_create(struct arena *arena); // `watched` is freed with `arena`
size_t sized_arena_size(const struct sized_arena *sized_arena, const void *allocation);

struct deployment {
    struct destination destination;
    const struct program *program; // in sized_arena->watched, planned for the destination's target
    const struct sized_arena *sized_arena;
    const ingot_port *inputs, *outputs; // as callers see them, one for each of the program's
    const char *description;
    const char *images; // how they are prepared, in Ingot's own words, or NULL
};

struct deployed {
    size_t file_bytes, weight_bytes;
    const char *link_with; // the linker flags that a static library needs
};

// Throws on failure. Each file is replaced whole, and only when both have been written. An interrupt
// ends the process only once the tools are stopped and their files removed.
struct deployed deploy(struct arena *arena, const struct deployment *deployment);

#endif
