// What the commands that run a model share: a loaded model with its inputs set, after its first run.
#ifndef INGOT_CLI_SESSION_SESSION_H
#define INGOT_CLI_SESSION_SESSION_H

#include "arguments/arguments.h"
#include "session/photo_input.h"

struct input_file {
    char *name; // NULL if the argument gave none
    const char *path;
    ingot_tensor *tensor;
    struct photo_input *photos; // or NULL; they hold the tensor
    void *memory;               // for ingot_free(), in the first of the tensors that came from one file
    bool is_lone_array;         // its name, if it has one, is only that of a .npz's one array
};

struct session {
    ingot_model *model;
    ingot_context *context;
    struct input_file *files;
    size_t file_count;
    const char *image_input; // its name, or NULL
    ingot_tensor *seeded;    // one for each of the model's inputs, when there are no files
    double load_seconds, first_run_seconds;
};

// Says on standard error which inputs it made, and whether the evaluator stands in for a compiler.
struct session session_start(const struct arguments *arguments);
// Loads the model without the image operator, and feeds it only the tensor files. It does not run it.
struct session session_start_for_pixels(const struct arguments *arguments, const ingot_port **image_input);
void session_end(struct session *session);

// Without the rows of any photos that only fill a fixed batch. Its shape lasts until the next call.
ingot_tensor session_output(const struct session *session, size_t index);
// Stops unless some output has as many classes as there are labels.
void session_check_labels(const struct session *session, const json_t *labels, const char *path);

// Runs the model for a share of the time for which it is about to be measured.
void session_warm_up(const struct session *session, double seconds);

json_t *session_stats(const struct session *session);

double seconds_now(void);

#endif
