// What compiling one model may cost. Each limit is a fixed amount plus a share for what the model's files
// hold, so that a large model has room and a tiny one cannot take minutes or gigabytes.
#ifndef INGOT_COMPILER_IR_BUDGET_H
#define INGOT_COMPILER_IR_BUDGET_H

#include <stdint.h>

#include "base/arena.h"

// Starts as {0}, which gives the fixed amounts.
struct budget {
    int64_t file_bytes, file_nodes;
    int64_t memory, folded_bytes, folded_steps; // taken so far
    bool denied_a_fold;
};

void budget_widen(struct budget *budget, int64_t file_bytes, int64_t file_nodes);

// Throws with INGOT_LIMIT if the bytes are more than is left. They are never given back.
void budget_take_memory(struct budget *budget, size_t bytes);
// Does that for each allocation from the arena, which the budget must outlive.
void budget_watch(struct budget *budget, struct arena *arena);

// False if a constant is too large or too slow to compute now. A step is a cheap op on one element.
bool budget_take_fold(struct budget *budget, int64_t bytes, int64_t steps);
// For what a node must know when it is compiled, and does not. `what` is a phrase such as "its axes".
_Noreturn void budget_refuse_fold(const struct budget *budget, const char *node, const char *what);

// The most that tensors made from files of this size may take, by folding or by being made dense.
int64_t tensor_bytes_allowed(int64_t file_bytes);

#endif
