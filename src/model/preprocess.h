// The caller's options for images in front of a model.
#ifndef INGOT_MODEL_PREPROCESS_H
#define INGOT_MODEL_PREPROCESS_H

#include "preprocess/preprocess.h"

// NULL for NULL. The copy is checked only once the model's input is known.
const ingot_preprocess *copy_preprocess(struct arena *arena, const ingot_preprocess *given);

#endif
