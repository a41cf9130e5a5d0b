// Writes a Program as a self-contained library, with its header.
#ifndef INGOT_DEPLOY_DEPLOY_H
#define INGOT_DEPLOY_DEPLOY_H

#include "base/map.h"
#include "runtime/program.h"

// Where a library goes, what it is called and what it runs on.
struct destination {
    const char *library, *header;
    const char *name; // a C identifier
    bool is_static;
    struct target target;
};

// `name` and `target` may be NULL. Abandons, with the reason, if one of the three will not do.
struct destination choose_destination(struct arena *arena, const char *library, const char *name,
                                      const char *target);

// A Program does not say how large all its arrays and weights are, so its arena keeps account.
struct ledger {
    struct arena *arena; // for the account itself
    struct arena watched;
    struct map sizes; // by address
};

struct ledger *ledger_create(struct arena *arena); // `watched` is freed with `arena`
size_t ledger_size(const struct ledger *ledger, const void *allocation);

struct deployment {
    struct destination destination;
    const struct program *program; // in ledger->watched, planned for the destination's target
    const struct ledger *ledger;
    const ingot_port *inputs, *outputs; // as callers see them, one for each of the program's
    const char *description;
};

struct deployed {
    size_t file_bytes, weight_bytes;
    const char *link_with; // the linker flags that a static library needs
};

// Abandons on failure. Each file is replaced whole, and only when both have been written. An interrupt
// ends the process only once the tools are stopped and their files removed.
struct deployed deploy(struct arena *arena, const struct deployment *deployment);

#endif
