// Inputs for a user who gave none: the same on every run, and guessed from names, types and shapes.
#ifndef INGOT_CLI_SESSION_SEEDED_H
#define INGOT_CLI_SESSION_SEEDED_H

#include "session/tensor.h"

enum { SEEDED_ATTEMPTS = 6 };

// An array with a tensor for each input, for free() and tensor_free(). Later attempts use shorter sequences
// and smaller integers.
ingot_tensor *seeded_inputs(const ingot_model *model, int attempt);

void note_seeded_inputs(const ingot_model *model, const ingot_tensor *inputs);

#endif
