// Weights that a GPU holds as the model stores them, and decodes wherever it reads them.
#ifndef INGOT_COMPILER_PASSES_COMMON_DECODED_H
#define INGOT_COMPILER_PASSES_COMMON_DECODED_H

#include "compiler/ir/graph.h"

// The most constants that one such operand is computed from, leaving out single numbers.
enum { MOST_DECODED_FROM = 6 };

// Whether the operand is large and follows cheaply, element by element, from constants that take less memory;
// and a kernel of the node on a GPU could compute it so.
bool node_can_decode(const struct node *node, int input);

void mark_decoded(struct value *value); // and all that it follows from

#endif
