// What the files of a compiled library share, and what its generated source defines.
#ifndef INGOT_EXPORT_STANDALONE_STATE_H
#define INGOT_EXPORT_STANDALONE_STATE_H

#include "base/status.h"
#include "runtime/program.h"

#pragma GCC visibility push(default)
#include "export/standalone/model.h"
#pragma GCC visibility pop

extern const struct program model_program;
extern const ingot_port model_inputs[], model_outputs[]; // as callers see them
extern const ingot_entry_v1 model_entry;

// A table with this library's functions.
#define ENTRY_V1(name, instruction_set, description, kernel_count, weight_bytes) \
    { \
        name, INGOT_VERSION, instruction_set, description, kernel_count, weight_bytes, standalone_input, \
            standalone_output, standalone_error_message, \
            (ingot_status(*)(int, void **))standalone_model_open, (void (*)(void *))standalone_model_close, \
            (ingot_status(*)(void *, void **))standalone_context_create, \
            (void (*)(void *))standalone_context_free, \
            (ingot_status(*)(void *, const ingot_tensor *, ingot_tensor *, ingot_output_memory *, \
                             void *))standalone_run_into, \
            (size_t(*)(const void *))standalone_workspace_used \
    }

// For version 3 of the entry point.
ingot_status keep_unsettled_state(void *context, const ingot_link *links, size_t count);
void settle_state(void *context, int keeps);

struct standalone_model {
    struct pool *pool;
};

#endif
