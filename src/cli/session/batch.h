// --batch for a command that measures: which axes of a model's inputs hold the batch, and filling them.
#ifndef INGOT_CLI_SESSION_BATCH_H
#define INGOT_CLI_SESSION_BATCH_H

#include "session/tensor.h"

// A symbolic dim that is named as a batch, or is the first of several and not named as a length; or one of
// the same name. -1 if the input has none.
int batch_axis(const ingot_model *model, const ingot_port *input);

void check_batch_fits(const ingot_model *model, int batch); // stops if the model cannot take it

// Repeats the tensor's rows along that axis, or a first one that is fixed at `batch`, to make so many. If it
// has more, the first are taken.
void repeat_to_batch(ingot_tensor *tensor, const ingot_model *model, const ingot_port *input, int64_t batch);

#endif
