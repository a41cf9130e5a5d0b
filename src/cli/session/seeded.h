// Inputs for a user who gave none: the same on every run, and guessed from names, types and shapes.
#ifndef INGOT_CLI_SESSION_SEEDED_H
#define INGOT_CLI_SESSION_SEEDED_H

#include "session/tensor.h"

enum { SEEDED_ATTEMPTS = 6 };

// `inputs` has a place for each input, with zeros or the last attempt's. Later attempts use shorter sequences
// and smaller integers.
void seed_inputs(const ingot_model *model, int attempt, int batch, ingot_named_tensor *inputs);

void note_seeded_inputs(const ingot_model *model, const ingot_named_tensor *inputs);

#endif
