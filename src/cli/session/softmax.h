// --softmax: an output's scores as probabilities.
#ifndef INGOT_CLI_SESSION_SOFTMAX_H
#define INGOT_CLI_SESSION_SOFTMAX_H

#include "session/classes.h"
#include "session/session.h"

// Replaces the data of the session's output that holds the scores, until the next call, and returns its
// index. That is the first of floats that has a class for each label, or else the first with several classes.
// One number for each of the run's `items` is no row of scores. Stops if there is no such output.
size_t apply_softmax(struct session *session, const struct ranking *ranking, int64_t items);

#endif
