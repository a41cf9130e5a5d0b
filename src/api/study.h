// What the calls of <ingot/explain.h> share: a model that is read for one report, and never run.
#ifndef INGOT_API_STUDY_H
#define INGOT_API_STUDY_H

#include "api/compile.h"

struct study {
    struct arena *arena; // freed when the work is over
    const char *path;
    ingot_options options;
    struct compilation compilation; // with no pool, and with `options`
};

// Reads the model, and runs work() inside attempt(). A failure's message names the file.
ingot_status study_model(const char *path, const ingot_options *options,
                         void (*work)(struct study *study, void *argument), void *argument);

// The command-line options that would let the model be compiled without this need, such as "--dim n=SIZE".
const char *need_remedy(const struct study *study, const struct lower_need *need);

#endif
