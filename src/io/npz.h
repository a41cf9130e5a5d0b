// NumPy's .npz format: a zip archive of .npy files.
#ifndef INGOT_IO_NPZ_H
#define INGOT_IO_NPZ_H

#include <ingot/ingot.h>

#include "base/arena.h"

struct named_tensors {
    ingot_named_tensor *items;
    int count, capacity;
};

bool npz_has_magic(struct bytes file);

// In the archive's order, and at least one. They lie in the arena, and are as npy_parse() gives them.
struct named_tensors npz_parse(struct arena *arena, struct bytes file);

// The tensors must be valid. They are stored, not compressed.
struct bytes npz_encode(struct arena *arena, const ingot_named_tensor *tensors, size_t count);

#endif
