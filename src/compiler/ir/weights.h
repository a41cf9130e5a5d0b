// Weights: the large constants, whose elements are read or computed only when they are wanted.
//
// A weight's digest says what it holds without making it, and is the same in each compilation of a model. So
// a variant whose weights have been packed before reads none of them, and a load holds one at a time.
#ifndef INGOT_COMPILER_IR_WEIGHTS_H
#define INGOT_COMPILER_IR_WEIGHTS_H

#include "base/map.h"
#include "compiler/ir/digest.h"

// A constant of up to this many elements always has its `data`.
enum { SMALL_CONSTANT = 4096 };

struct module;
struct value;

struct weight {
    struct module *module;
    struct digest digest;
    size_t bytes;
    // Fills `target`, or throws. It may use the module's scratch, but does not clear it.
    void (*make)(const struct weight *weight, void *target);
    void *source; // for `make`
    int depth;    // the longest chain of other weights that making it makes

    const void *data; // or NULL: its elements, for as long as the module
    const void *staged;
    int64_t staged_in; // the generation in which `staged` holds them
    int times_staged;
};

// The memory that weights are made in. It serves again and again, so it stays in the caches and takes no
// faults. Clearing the module's scratch starts a new generation.
struct weight_staging {
    struct arena *arena;
    char *memory;
    size_t capacity, used, most_used;
    int64_t generation;
};

// The module's one weight with this digest. A new one needs its `make`, unless its values have their data.
struct weight *weight_of(struct module *module, struct digest digest, size_t bytes);

// Of any constant. Its elements last until the module's scratch is cleared.
const void *value_data(const struct value *constant);
void value_copy(const struct value *constant, void *target); // without staging them
struct digest value_digest(const struct value *constant);    // of its bytes, whatever its type and shape

#endif
