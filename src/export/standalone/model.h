// The functions of a compiled model. Every call is re-entrant: any number of threads may share a model, each
// with a context of its own.
#ifndef INGOT_MODEL_standalone_H
#define INGOT_MODEL_standalone_H

#include <ingot/controls.h>
#include <ingot/entry.h>
#include <ingot/links.h>

#ifdef __cplusplus
extern "C" {
#endif

// Why this thread's last failed call failed. Valid until its next failed call.
const char *standalone_error_message(void);

// In the order that a run takes and gives them. NULL past the end.
const ingot_port *standalone_input(size_t index);
const ingot_port *standalone_output(size_t index);

// The model's threads. 0 asks for the cores that this process may use. Opening fails on a processor that
// lacks the instruction set.
typedef struct standalone_model standalone_model;
ingot_status standalone_model_open(int threads, standalone_model **model);
void standalone_model_close(standalone_model *model); // after its contexts are freed; accepts NULL

// All that a run changes. One thread at a time may use it. A failed call leaves it usable.
typedef struct standalone_context standalone_context;
ingot_status standalone_context_create(standalone_model *model, standalone_context **context);
void standalone_context_free(standalone_context *context); // accepts NULL

// Takes a tensor for each input, and fills in one for each output. The outputs are the context's: they last
// until its next run, to which they may be fed.
ingot_status standalone_run(standalone_context *context, const ingot_tensor *inputs, ingot_tensor *outputs);

// The same, but each output that is a tensor of numbers is written where provide() says.
ingot_status standalone_run_into(standalone_context *context, const ingot_tensor *inputs,
                                 ingot_tensor *outputs, ingot_output_memory *provide, void *argument);

// The size of the workspace, which holds the intermediate tensors, for inputs of these shapes. The data of a
// tensor of numbers may be NULL.
ingot_status standalone_workspace_bytes(standalone_context *context, const ingot_tensor *inputs,
                                        size_t *bytes);

// Makes runs use the caller's memory, aligned to 64 bytes, as the workspace. A run that needs more fails.
// Nothing is kept there between runs. NULL undoes it, and so does a call that fails.
ingot_status standalone_set_workspace(standalone_context *context, void *memory, size_t bytes);

// The most memory that the context may use for a run, with all its outputs but without a workspace of the
// caller's; 0 for no limit. A run that needs more fails with INGOT_LIMIT. One that is hindered by what
// earlier runs left frees that and starts again, and may then call provide() a second time for an output.
ingot_status standalone_set_max_run_bytes(standalone_context *context, size_t bytes);

// Makes the run in progress, and every later one until the cancellation is cleared, end with INGOT_CANCELLED.
// Any thread or signal handler may cancel. It does not wait, and sets no error message.
ingot_status standalone_cancel(standalone_context *context);
void standalone_clear_cancel(standalone_context *context); // accepts NULL

// Has runs ask poll(argument) whether to go on. NULL undoes it.
ingot_status standalone_set_poll(standalone_context *context, ingot_poll *poll, void *argument);

// Makes the context a stream: from now on these outputs feed those inputs of its next run. With no links,
// present.* feeds past_key_values.*, and so on. Runs then ignore those inputs, and give INGOT_NONE for those
// outputs. Caches start empty, and other states as zeros. A run that fails leaves them as they were.
ingot_status standalone_keep_state(standalone_context *context, const ingot_link *links, size_t count);
int64_t standalone_length(const standalone_context *context);                // the positions in its caches
ingot_status standalone_rewind(standalone_context *context, int64_t length); // keeps so many of them
void standalone_reset(standalone_context *context);

// Of the last run: the workspace, and the intermediate tensors whose sizes depended on data.
size_t standalone_workspace_used(const standalone_context *context);

const void *standalone_ingot_entry(uint32_t version); // an ingot_entry_point

#ifdef __cplusplus
}
#endif

#endif
