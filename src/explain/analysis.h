// A model that is read for one report, or to be written as a library, and never run.
#ifndef INGOT_EXPLAIN_ANALYSIS_H
#define INGOT_EXPLAIN_ANALYSIS_H

#include "compiler/compile.h"
#include "io/json.h"

struct study {
    struct arena *arena; // freed when the work is over
    const char *path;
    ingot_options options;
    struct compilation compilation; // with no pool, and with `options`
};

// Reads the model, and runs work() inside try_call(). A failure's message names the file.
ingot_status study_model(const char *path, const ingot_options *options,
                         void (*work)(struct study *study, void *argument), void *argument);

// The same, where describe() fills in an empty JSON object, whose text the caller gets for ingot_free().
ingot_status study_in_json(const char *path, const ingot_options *options,
                           void (*describe)(struct study *study, json_t *answer, void *argument),
                           void *argument, char **text);

// Likewise, but large external weights are not read, and hold zeros.
ingot_status study_outline_in_json(const char *path, const ingot_options *options,
                                   void (*describe)(struct study *study, json_t *answer, void *argument),
                                   char **text);

// A model with nothing but its ports, as a load would give them. `program` may be NULL.
const ingot_model *study_ports(const struct study *study, const struct program *program);

// The command-line options that would let the model be compiled without this need, such as "--dim n=SIZE".
const char *need_remedy(const struct study *study, const struct lower_need *need);

#endif
