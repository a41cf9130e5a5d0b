// Environments, and the options of sessions.
#ifndef INGOT_ONNXRUNTIME_OPTIONS_H
#define INGOT_ONNXRUNTIME_OPTIONS_H

#include <jansson.h>

#include "value.h"

// Also what OrtThreadingOptions is.
struct environment {
    int threads; // for sessions that have none of their own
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
void named_values_clear(struct named_values *list);

struct session_options {
    int threads;
    bool shares_threads, no_optimize;
    json_t *entries, *dims; // objects
    struct named_values initializers;
    int required_initializers; // the external ones, which come first
    char *profile_prefix;      // or NULL
};

#endif
