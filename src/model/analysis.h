// A model that is read but not loaded: for a report on it, or to be written as a library.
#ifndef INGOT_MODEL_ANALYSIS_H
#define INGOT_MODEL_ANALYSIS_H

#include "compiler/compile.h"

struct analysis {
    struct arena *arena; // freed when the work is over
    const char *path;
    ingot_options options;
    const struct onnx_model *as_read; // the compilation's has the options' preprocessing too
    struct compilation compilation;   // with no pool, and with `options`
};

// It may throw, and returns the text for the caller of the API.
typedef const char *analysis_work(struct analysis *analysis, void *argument);

// Reads the model and does the work, whose text is handed over as by return_text(). A failure's message names
// the file.
ingot_status analyse_model(const char *path, const ingot_options *options, analysis_work *work,
                           void *argument, char **text);

// The same for a model whose files are in memory, as for ingot_load_files(). The path only names it.
ingot_status analyse_files(const char *path, const ingot_file *files, size_t file_count,
                           const ingot_options *options, analysis_work *work, void *argument, char **text);

// Lowers it as a load would, and so throws if a node is not supported.
struct lowered analysis_lower(const struct analysis *analysis);

// A model with nothing but its ports, as a load would give them. `program` may be NULL.
ingot_model *analysis_ports(const struct analysis *analysis, const struct program *program);

// The command-line options that would let the model be compiled without this need, such as "--dim n=SIZE".
const char *need_remedy(const struct analysis *analysis, const struct lower_need *need);

#endif
