// Counts the memory and the folding that a compilation takes, against their limits.
#include "compiler/ir/budget.h"

#include <inttypes.h>

#include "base/types.h"

// The fuzz targets divide the fixed amounts, so that a model at a limit does not look like a hang.
#ifndef INGOT_BUDGET_DIVISOR
#define INGOT_BUDGET_DIVISOR 1
#endif

enum {
    FIXED_MEMORY = (1 << 30) / INGOT_BUDGET_DIVISOR,
    FIXED_TENSOR_BYTES = (256 << 20) / INGOT_BUDGET_DIVISOR,
    FIXED_STEPS = (1 << 30) / INGOT_BUDGET_DIVISOR,
    MEMORY_A_NODE = 256 << 10,
    // For each byte of the files. Weights of 2 bits grow 16 times as float32, and are then packed.
    TENSOR_GROWTH = 64,
    MEMORY_GROWTH = 2 * TENSOR_GROWTH,
    STEPS_A_BYTE = 1024
};

// However large the model is.
#define MOST_FOLDED_BYTES ((int64_t)8 << 30)

void budget_widen(struct budget *budget, int64_t file_bytes, int64_t file_nodes)
{
    budget->file_bytes += file_bytes;
    budget->file_nodes += file_nodes;
}

void budget_take_memory(struct budget *budget, size_t bytes)
{
    int64_t limit = FIXED_MEMORY + MEMORY_GROWTH * budget->file_bytes + MEMORY_A_NODE * budget->file_nodes;
    if (bytes > (size_t)(limit - budget->memory))
        throw_error(INGOT_LIMIT,
                    "compiling the model takes more memory than the limit of %" PRId64
                    " MiB for one of %" PRId64 " bytes and %" PRId64 " nodes",
                    limit >> 20, budget->file_bytes, budget->file_nodes);
    budget->memory += (int64_t)bytes;
}

static void note_allocation(void *budget, const void *memory, size_t bytes)
{
    (void)memory;
    budget_take_memory(budget, bytes);
}

void budget_watch(struct budget *budget, struct arena *arena)
{
    arena->watch = note_allocation;
    arena->watcher = budget;
}

int64_t tensor_bytes_allowed(int64_t file_bytes)
{
    return FIXED_TENSOR_BYTES + TENSOR_GROWTH * file_bytes;
}

static int64_t folded_bytes_limit(const struct budget *budget)
{
    return min_int(tensor_bytes_allowed(budget->file_bytes), MOST_FOLDED_BYTES);
}

static int64_t folded_steps_limit(const struct budget *budget)
{
    return FIXED_STEPS + STEPS_A_BYTE * budget->file_bytes;
}

bool budget_take_fold(struct budget *budget, int64_t bytes, int64_t steps)
{
    if (bytes > folded_bytes_limit(budget) - budget->folded_bytes ||
        steps > folded_steps_limit(budget) - budget->folded_steps) {
        budget->denied_a_fold = true;
        return false;
    }
    budget->folded_bytes += bytes;
    budget->folded_steps += steps;
    return true;
}

void budget_refuse_fold(const struct budget *budget, const char *node, const char *what)
{
    throw_error(INGOT_LIMIT,
                "node '%s': %s must be known when the model is compiled, but constant folding stopped at its "
                "limit of %" PRId64 " MiB or %" PRId64 " steps",
                node, what, folded_bytes_limit(budget) >> 20, folded_steps_limit(budget));
}
