// --softmax: an output's scores as probabilities.
#ifndef INGOT_CLI_SESSION_SOFTMAX_H
#define INGOT_CLI_SESSION_SOFTMAX_H

#include "session/classes.h"

// Replaces the data of the output that holds the scores, until the next call: the first of floats that has a
// class for each label, or else the first with several classes. If the run had several photos, one number for
// each is no row of scores. Stops if there is no such output.
void apply_softmax(const struct ranking *ranking, ingot_named_tensor *outputs, size_t count, bool of_several);

#endif
