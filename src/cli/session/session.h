// What the commands that run a model share: a loaded model with its inputs set. A process has one.
#ifndef INGOT_CLI_SESSION_SESSION_H
#define INGOT_CLI_SESSION_SESSION_H

#include "arguments/arguments.h"
#include "session/tensor.h"

struct session {
    const struct arguments *arguments;
    ingot_model *model;
    ingot_context *context;
    ingot_named_tensor *inputs; // they outlast session_end()
    const char **paths;         // of the inputs that are not seeded
    size_t input_count;
    void **files; // what was read, which the inputs point into unless they are repeated
    size_t file_count, photo_count;
    int64_t batch; // the photos are repeated to fill one that is fixed
    ingot_named_tensor *outputs;
    int64_t (*output_shapes)[MOST_AXES];
    double load_seconds, first_run_seconds;
};

// Runs the model once. Says on standard error which inputs it made up, and whether the evaluator stands in
// for a compiler.
struct session *session_start(const struct arguments *arguments);
// Loads the model without the image operator, and feeds it only the tensor files. It does not run it.
struct session *session_start_for_pixels(const struct arguments *arguments);
void session_end(struct session *session);

int64_t session_batch(const struct session *session); // the items in a run, or 0 if that cannot be told

// Those of the last run, without the rows of any photos that only fill a fixed batch.
const ingot_named_tensor *session_outputs(struct session *session);

// Runs the model `fewest` times, and then for the rest of `seconds` or up to `most` times. Returns the count.
size_t session_repeat(const struct session *session, size_t fewest, size_t most, double seconds);
// Runs the model for a share of the time for which it is about to be measured.
void session_warm_up(const struct session *session, double seconds);

const ingot_port *needed_input(const ingot_model *model, const char *name); // NULL if a run needs none

#endif
