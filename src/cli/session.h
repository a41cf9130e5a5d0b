// What the commands that run a model share: a loaded model with its inputs set, after its first run.
#ifndef INGOT_CLI_SESSION_H
#define INGOT_CLI_SESSION_H

#include "command.h"

struct input_file {
    char *name; // NULL if the argument gave none
    const char *path;
    ingot_tensor *tensor;
};

struct session {
    ingot_model *model;
    ingot_context *context;
    struct input_file *files;
    size_t file_count;
    ingot_tensor *seeded; // one for each of the model's inputs, when there are no files
    double load_seconds, first_run_seconds;
};

// Says on standard error which inputs it made, and whether the evaluator stands in for a compiler.
struct session session_start(const struct arguments *arguments);
void session_end(struct session *session);

json_t *session_stats(const struct session *session);

double seconds_now(void);

#endif
