// A model that ingot_load_compiled() opened. It has no program of its own: its runs go through the library's
// entry point.
#ifndef INGOT_MODEL_FROM_LIBRARY_H
#define INGOT_MODEL_FROM_LIBRARY_H

#include <ingot/entry.h>

#include "model/context.h"

struct opened_library {
    const ingot_entry_v1 *entry;
    const ingot_entry_v2 *controls;
    const ingot_entry_v3 *streams;      // NULL if the library is older than that version
    void *model;                        // the library's
    const struct program_port *outputs; // as far as the context reads them
};

bool run_opened_library(ingot_context *context, struct error *error);

// For a context that has just been given state. An older library has no state of its own, so the context
// keeps it.
bool leave_state_to_library(ingot_context *context, const ingot_link *links, size_t count,
                            struct error *error);
void settle_library_state(struct context *base, bool keeps);

#endif
