// A context: what has been fed, where the outputs go, and an executor.
#ifndef INGOT_API_CONTEXT_H
#define INGOT_API_CONTEXT_H

#include "api/engine.h"
#include "memory/spans.h"
#include "model/model.h"

// Room for a tensor's shape, and memory of the context's own.
struct holder {
    int64_t shape[MAX_RANK];
    size_t bytes;
    void *memory;       // from public_alloc(), or NULL
    ingot_tensor boxes; // of a sequence or optional input, in `fed_boxes`
    uint64_t copied_in; // of an input: the run for which `memory` or `boxes` last took a copy of it
};

struct outlet {
    ingot_tensor tensor; // the caller's, or the last result
    struct holder holder;
    bool callers, ready;
    void *retired; // last run's memory, which an input may point into until all outputs are exported
};

struct ingot_context {
    ingot_model *model;
    struct supervisor supervisor;
    uint64_t run_count;     // those that have begun
    ingot_tensor *feeds;    // for each input; of type INGOT_UNDEFINED until it is set
    struct holder *holders; // likewise; their memory is for an aligned copy
    ingot_tensor *inputs;   // for each of the running program's
    struct outlet *outlets;
    struct span *own_outputs, *callers_outputs; // their memory as the present run began
    struct engine main, special;
    struct variant *variant; // that `special` runs
    const struct program *running;
    struct heap fed_boxes;                 // kept when a run starts again
    struct heap heap;                      // for outputs that are yet to be exported
    void *library_context;                 // of a compiled library, once it has run
    struct device_tensors *device_tensors; // NULL until a tensor on a GPU is set or asked for
};

// Makes the holder's memory hold at least `bytes`, which count for the present run. Its contents are lost.
// `what` is as i quota_take(), or NULL for an output that a compiled library has counted.
bool holder_reserve(ingot_context *context, struct holder *holder, size_t bytes, const char *what,
                    struct error *error);

// How setting an input starts, so that after a refusal no run reads the last request's memory. Refuses an
// unknown name or a NULL `tensor`, and otherwise finds the input's index.
ingot_status unset_input(ingot_context *context, const char *name, const void *tensor, ptrdiff_t *index);

// The parts of a run that one through a compiled library shares.
bool settle_input(ingot_context *context, struct holder *holder, ingot_tensor *input, struct error *error);
output_provider provide_output;
bool export_outputs(ingot_context *context, struct error *error);

// Whether the caller's tensor for an output has the result's type and shape.
bool output_fits(const ingot_context *context, int index, const ingot_tensor *given,
                 const ingot_tensor *wanted, struct error *error);

// Words the refusal of an output that the caller has put where another tensor is. Returns false.
bool fail_overlap(struct error *error, const char *output, const char *other);

// Refuses unless the last run has left that output, and there is a `place` to put it in.
ingot_status check_output_ready(const ingot_context *context, size_t index, const void *place);

#endif
