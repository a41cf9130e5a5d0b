// A model that ingot_load_compiled() opened. It has no program of its own: its runs go through the library's
// entry point.
#ifndef INGOT_MODEL_FROM_LIBRARY_H
#define INGOT_MODEL_FROM_LIBRARY_H

#include <ingot/entry.h>

#include "api/context.h"

struct opened_library {
    const ingot_entry_v1 *entry;
    const ingot_entry_v2 *controls; // NULL for a library that is older than that version
    void *model;                    // the library's
    struct program outputs;         // has only those, for provide_output() and export_outputs()
};

bool run_opened_library(ingot_context *context, struct error *error);
void free_library_context(ingot_context *context); // if it has one

// Corrects what a model's statistics would say of one that was compiled here.

#endif
