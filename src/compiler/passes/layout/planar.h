// Part of the layout pass.
#ifndef INGOT_COMPILER_PASSES_LAYOUT_PLANAR_H
#define INGOT_COMPILER_PASSES_LAYOUT_PLANAR_H

#include "compiler/ir/graph.h"

// Sets `is_planar` on the convolutions and pools that are to give channels-first results.
void choose_planar_windows(struct graph *graph);

#endif
