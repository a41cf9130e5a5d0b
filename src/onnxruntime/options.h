// Environments, and the options of sessions.
#ifndef INGOT_ONNXRUNTIME_OPTIONS_H
#define INGOT_ONNXRUNTIME_OPTIONS_H

#include <jansson.h>

#include "value.h"

typedef void logging_function(void *argument, int severity, const char *category, const char *id,
                              const char *place, const char *message);

struct log {
    logging_function *function; // NULL for standard error
    void *argument;
    int level; // the least severity that is wanted
};

// Also what OrtThreadingOptions is.
struct environment {
    int threads; // for sessions that have none of their own
    struct log log;
};

struct named_value {
    char *name;
    struct value *value; // with a reference, or NULL
};

struct named_values {
    struct named_value *items;
    size_t count;
};

// It replaces the value of that name, and otherwise goes at the end.
status named_values_set(struct named_values *list, const char *name, const struct value *value);
status named_values_copy(struct named_values *list, const struct named_values *from);
void named_values_clear(struct named_values *list);

struct session_options {
    int threads;
    bool shares_threads, no_optimize, wants_optimized_model;
    struct log log;         // with no function, or a negative level, that part is the environment's
    json_t *entries, *dims; // objects
    struct named_values initializers, files; // the latter as tensors of bytes
    int required_initializers;               // the external ones, which come first
    char *profile_prefix;                    // or NULL
};

// `environment` may be NULL.
void log_warning(const struct environment *environment, const struct session_options *options,
                 const char *message);

#endif
