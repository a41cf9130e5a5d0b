// What an integer kernel does to its sums itself, before any generated code.
#ifndef INGOT_COMPILER_PASSES_FUSE_REQUANTIZATION_H
#define INGOT_COMPILER_PASSES_FUSE_REQUANTIZATION_H

#include "compiler/ir/kernel.h"

// Sets the kernel's `registers` to do as many as they can of the nodes that follow its heavy op.
void match_requantization(struct module *module, struct kernel *kernel, struct node *const *nodes, int count);

#endif
