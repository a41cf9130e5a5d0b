// The last step of fusion: kernels that run block by block, so that what passes between them stays in cache.
#ifndef INGOT_COMPILER_PASSES_FUSE_CHAINS_H
#define INGOT_COMPILER_PASSES_FUSE_CHAINS_H

#include "compiler/ir/kernel.h"

// Replaces runs of the graph's kernels, which have no ids yet, by chains. Its values are numbered.
void form_chains(struct graph *graph, int value_count);

// What the files that find chains share. chain_of() gives the links' nodes to a new kernel.
struct kernel *chain_of(struct module *module, struct kernel *const *links, int count);
bool kernel_checks_indices(const struct kernel *kernel);
void link_convolutions(struct graph *graph);

#endif
