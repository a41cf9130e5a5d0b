// A context holds what is fed to a model and what its runs give. It checks inputs, limits and cancels runs,
// and owns the outputs, for the C API and for compiled libraries alike. One thread at a time may use it.
#ifndef INGOT_RUNTIME_CONTEXT_H
#define INGOT_RUNTIME_CONTEXT_H

#include <ingot/entry.h>

#include "memory/spans.h"
#include "runtime/executor.h"
#include "runtime/state.h"

struct context;

// What computes the outputs. `run` calls context_bind() and context_start(), and gives the outputs their
// memory through context_provide().
struct context_calls {
    bool (*run)(struct context *context, struct error *error);
    void (*release_memory)(struct context *context);     // all that earlier runs have left
    void (*settle)(struct context *context, bool keeps); // the states that it holds; or NULL
};

struct context_input {
    int64_t shape[MAX_RANK];
    int shared_output;  // whose memory the caller has made the same, or NONE
    bool is_overlapped; // by the caller's memory for some output
    struct state *state;
    size_t bytes;      // of numbers on the host
    ingot_tensor copy; // aligned, or as boxes; of type INGOT_UNDEFINED unless the present run has made one
};

struct context_output {
    ingot_tensor tensor; // the caller's, or the last result
    int64_t shape[MAX_RANK];
    size_t bytes;         // of the caller's
    void *memory, *spare; // from public_alloc(), or NULL. A result that is fed back becomes the spare
    struct state *state;
    bool is_callers, is_ready;
    bool is_packed; // strings, a sequence or an optional
};

struct context {
    struct ports ports;
    const struct context_calls *calls;
    struct cancel_token cancel;
    struct quota quota;

    ingot_tensor *feeds; // of type INGOT_UNDEFINED until they are set
    struct context_input *inputs;
    struct context_output *outputs;
    ingot_output_memory *provide; // for each output of numbers, in place of the context's memory; or NULL
    void *provide_argument;

    ingot_tensor *bound;                // room for the inputs of the running program
    const struct program_port *results; // its outputs
    const int *input_indices;           // of its inputs among the ports, or NULL for the same
    struct executor *executor;          // that runs it, or NULL
    struct span *own_spans, *callers_spans;
    struct heap copies, unpacked; // of inputs; outputs that point into the run's memory

    struct states *states;     // or NULL
    bool states_are_elsewhere; // `calls` feeds and keeps them
    bool caller_settles;       // each run that succeeds
    bool is_short_of_memory;   // the present run is a second try, whose caches get no room to spare
    struct journal journal;
};

// `context` starts as {0}, and is closed even on failure. The ports' arrays outlive it.
bool context_open(struct context *context, struct ports ports, const struct context_calls *calls,
                  struct error *error);
void context_close(struct context *context); // once what `calls` holds is freed

// These copy the shape, and not the data. A tensor that is NULL or refused leaves the port unset.
bool context_set_input(struct context *context, int index, const ingot_tensor *tensor, struct error *error);
bool context_set_output(struct context *context, int index, const ingot_tensor *tensor, struct error *error);
void context_reset(struct context *context); // unsets every port

// A run that is refused memory is made again without what earlier runs left, so that those never decide its
// outcome.
bool context_run(struct context *context, struct error *error);

// Keeps the states that the last run made, or puts the earlier ones back.
void context_settle(struct context *context, bool keeps);

// From now on these outputs feed those inputs; see states_create(). Each run then unsets the other inputs.
bool context_keep_state(struct context *context, const ingot_link *links, size_t count, struct error *error);

void context_set_limit(struct context *context, size_t max_run_bytes); // 0 for none

// The public calls of these names.
ingot_status context_cancel(struct context *context);
void context_clear_cancel(struct context *context);
ingot_status context_set_poll(struct context *context, ingot_poll *poll, void *argument);

// ---- For `calls` ----

// Fills in `bound` for a program, whose inputs are the ports with these indices. Then the executor, unless
// something else runs the program, is bound to them and passed to context_start().
bool context_bind(struct context *context, const struct program *program, const int *input_indices,
                  struct error *error);
void context_start(struct context *context, struct executor *executor);

// An input as a program reads it.
bool context_input(struct context *context, int index, ingot_tensor *input, struct error *error);

output_provider context_provide; // its argument is the context

// Whether the caller's tensor for an output has the result's type and shape.
bool output_fits(const char *name, const ingot_tensor *given, const ingot_tensor *wanted,
                 struct error *error);

// Refuses an output that the caller has put where another tensor is. Returns false.
bool fail_overlap(struct error *error, const char *output, const char *other);

#endif
