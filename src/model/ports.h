// A model's inputs and outputs, as its users see them.
#ifndef INGOT_MODEL_PORTS_H
#define INGOT_MODEL_PORTS_H

#include "model/model.h"

// These fill in the model's inputs and its outputs. `program` is NULL if there is no main one.
void describe_inputs(ingot_model *model, const struct onnx_model *onnx);
void describe_outputs(ingot_model *model, const struct onnx_model *onnx, const struct program *program);

// A graph input as the file declares it, with the options' dims put in.
ingot_port declared_port(struct arena *arena, const struct onnx_port *port, const ingot_options *options);

#endif
