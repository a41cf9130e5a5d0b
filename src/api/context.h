// What the public calls on contexts share.
#ifndef INGOT_API_CONTEXT_H
#define INGOT_API_CONTEXT_H

#include "model/context.h"

// These give a port's index, or -1 and an error that lists the model's names.
int find_input(const ingot_model *model, const char *name, struct error *error);
int find_output(const ingot_model *model, const char *name, struct error *error);

// The tensor may be of INGOT_ON_DEVICE. One that is refused leaves the port unset, so that no run uses the
// memory of the request before.
bool bind_input(ingot_context *context, const char *name, const ingot_tensor *tensor, struct error *error);
bool bind_output(ingot_context *context, const char *name, const ingot_tensor *tensor, struct error *error);
bool keep_outputs_on_device(ingot_context *context, bool keep, struct error *error);

bool is_callers_output(const ingot_context *context, int index);

// An output of the last run, whose data becomes the caller's. One on a GPU is of INGOT_ON_DEVICE.
bool take_output(ingot_context *context, size_t index, ingot_tensor *tensor, struct error *error);

// The arguments of ingot_model_run().
struct run_request {
    const ingot_named_tensor *inputs;
    size_t input_count;
    const char *const *names;
    ingot_value **outputs;
    size_t output_count;
    const ingot_run_options *options;
};

// On that context of the model, or with NULL on a borrowed one.
ingot_status run_request(ingot_model *model, ingot_context *given, struct run_request request);

#endif
