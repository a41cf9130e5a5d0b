// The kernels of classical machine learning: tables of keys, forests of decision trees, and class
// probabilities.
#ifndef INGOT_KERNELS_BUILTIN_ML_H
#define INGOT_KERNELS_BUILTIN_ML_H

#include <string.h>

#include "kernels/builtin/builtin.h"

// Unsigned numbers in the order of the doubles, with one for both zeros. Neither 0 nor UINT64_MAX is among
// them.
static inline uint64_t order_of(double number)
{
    uint64_t bits;
    number += 0.0;
    memcpy(&bits, &number, sizeof bits);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | (uint64_t)1 << 63);
}

// ---- Tables of keys, which are strings, int64 or float64. NaN is one key. ----

// Writes the position of each distinct key, in the keys' order, and returns their number. `positions` has
// room for all. Of equal keys it takes the first or the last.
int64_t sort_keys(const ingot_tensor *keys, bool last_counts, int64_t *positions);

// Elements [...], keys [k] and their sorted positions -> each element's position, or k if it is no key.
// The dim says whether that fails the run instead.
extern const struct builtin_kernel look_up_kernel;

// ---- Forests ----

// So many trees are walked at once, step for step, which hides the time that each step waits for memory.
enum { TREES_IN_GROUP = 8 };

// What the trees compare: order_of() a feature of the row. Column 0 is always 0.
struct forest_column {
    int64_t feature;
    uint64_t missing; // stands for NaN: 0 or UINT64_MAX
};

// A walk goes to slot `next` if the column is at most the threshold, and otherwise to the slot after that.
// A leaf has column 0 and is its own `next`, so a walk stays there whatever takes the threshold's place.
struct forest_slot {
    union {
        uint64_t threshold;
        struct {
            float weight;
            uint32_t target;
        } vote; // under FOREST_SUM_OF_ONE
        struct {
            uint32_t first, count;
        } votes;
    };
    uint32_t column, next;
};

struct forest_vote {
    int64_t target;
    double weight; // never -0
};

enum forest_aggregate {
    FOREST_SUM,
    FOREST_MIN,
    FOREST_MAX,
    FOREST_SUM_OF_ONE // in float32, with each leaf's one vote in its slot
};

// The tables are int64 [count, 2]. The first slots are the roots, in whole groups.
enum forest_input {
    FOREST_ROWS, // real [rows, features]
    FOREST_COLUMNS,
    FOREST_SLOTS,
    FOREST_VOTES,
    FOREST_DEPTHS // int64 [groups]: the most steps from a root to a leaf
};

// Gives [rows, targets] in the rows' type, with -0 for a target that had no vote. Votes count in the order of
// the trees. The dim is the aggregate.
extern const struct builtin_kernel forest_kernel;

// ---- Class probabilities ----

// Float32 [rows, classes, classes], the chance of each class against each other -> [rows, classes].
extern const struct builtin_kernel couple_pairs_kernel;

#endif
