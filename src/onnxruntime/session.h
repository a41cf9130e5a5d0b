// Sessions, and their runs.
#ifndef INGOT_ONNXRUNTIME_SESSION_H
#define INGOT_ONNXRUNTIME_SESSION_H

#include <ingot/profile.h>

#include "options.h"

struct port {
    const char *name;
    struct type_info info; // whose names are the description's
};

enum { INPUTS, OUTPUTS, DEFAULTS, PORT_KINDS };

struct session {
    ingot_model *model;
    json_t *description;
    struct port *ports[PORT_KINDS];
    size_t counts[PORT_KINDS];
    struct named_values files;            // that the model was loaded from, if those were in memory
    const ingot_session_profile *profile; // or NULL
};

const struct port *find_port(const struct session *session, int kind, const char *name); // or NULL

struct run_options;

// OrtApi's Run. An output that is NULL is set, and any other is written into.
status run_session(struct session *session, const struct run_options *options, const char *const *input_names,
                   const struct value *const *inputs, size_t input_count, const char *const *output_names,
                   size_t output_count, struct value **outputs);

#endif
