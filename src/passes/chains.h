// The last step of fusion: kernels that run block by block, so that what passes between them stays in cache.
#ifndef INGOT_PASSES_CHAINS_H
#define INGOT_PASSES_CHAINS_H

#include "ir/kernel.h"

// Replaces runs of the graph's kernels, which have no ids yet, by chains.
void form_chains(struct graph *graph);

#endif
