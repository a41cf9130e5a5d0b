// A model or a compiled library, and what it says of itself.
#ifndef INGOT_CLI_SUPPORT_MODEL_H
#define INGOT_CLI_SUPPORT_MODEL_H

#include "support/json.h"

// Only the name decides, so that a file that is passed off as an ONNX model is never run.
bool names_a_library(const char *path);

ingot_model *open_model(const char *path, const ingot_options *options);

json_t *model_stats(const ingot_model *model);
json_t *model_description(const ingot_model *model);
json_t *described_images(const ingot_model *model); // from its description; NULL if it takes none

#endif
