// What a model's files say of it, kept once they are closed.
#ifndef INGOT_MODEL_DESCRIPTION_H
#define INGOT_MODEL_DESCRIPTION_H

#include "compiler/onnx/model.h"

struct description {
    const char *json; // for ingot_model_description()
    onnx_names paths; // for ingot_model_file()
};

struct description describe_model(struct arena *arena, const struct onnx_model *onnx);

#endif
