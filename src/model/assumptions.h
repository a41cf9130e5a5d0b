// What a variant assumes of the feeds: no more than its lowering had to know.
#ifndef INGOT_MODEL_ASSUMPTIONS_H
#define INGOT_MODEL_ASSUMPTIONS_H

#include "model/model.h"

// Lowers the model for these feeds, and sets the variant's assumptions, which variant_fits() tests.
struct graph *lower_for_feeds(const ingot_model *model, const struct compilation *compilation,
                              const ingot_tensor *feeds, bool separate_dims, struct variant *variant);

int input_named(const ingot_model *model, const char *name); // its place among those that can be fed

#endif
