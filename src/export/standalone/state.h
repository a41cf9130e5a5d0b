// What the files of a compiled library share, and what its generated source defines.
#ifndef INGOT_EXPORT_STANDALONE_STATE_H
#define INGOT_EXPORT_STANDALONE_STATE_H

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

struct standalone_model {
    struct pool *pool;
};

// Returns INGOT_OK if the call is done. Otherwise keeps the error's message for this thread, and returns its
// status.
ingot_status finish_call(bool done, struct error *error);
ingot_status refuse_call(ingot_status status, const char *message);

#endif
