// The context of a loaded model. Each run picks what computes it: the main program, a variant or a library.
#ifndef INGOT_MODEL_CONTEXT_H
#define INGOT_MODEL_CONTEXT_H

#include "model/engine.h"
#include "model/model.h"
#include "runtime/context.h"

struct ingot_context {
    struct context base;
    ingot_model *model;
    struct engine main, special;
    struct variant *variant;     // that `special` runs
    void *library_context;       // of a compiled library, once it has run
    struct device_io *device_io; // NULL until a tensor on a GPU is set or asked for
    ingot_context *next_idle;
};

ingot_context *model_context_create(ingot_model *model, struct error *error); // NULL on failure
void model_context_free(ingot_context *context);                              // accepts NULL
void model_context_reset(ingot_context *context);                             // unsets every port

// A model keeps as many contexts as it has had borrowers at once. Any thread may call these.
ingot_context *model_context_borrow(ingot_model *model, struct error *error);
void model_context_return(ingot_context *context);
void model_free_idle_contexts(ingot_model *model);

#endif
