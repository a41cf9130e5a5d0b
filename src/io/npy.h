// NumPy's .npy format, versions 1 to 3.
#ifndef INGOT_IO_NPY_H
#define INGOT_IO_NPY_H

#include "base/arena.h"

bool npy_has_magic(struct bytes file);

// The result is row-major and in this machine's byte order; a bool is 0 or 1. Its data may be unaligned, and
// lies in the file or the arena. Throws with INGOT_BAD_INPUT, INGOT_UNSUPPORTED or INGOT_LIMIT.
ingot_tensor npy_parse(struct arena *arena, struct bytes file);

// Gives a file's header and its data, which lie in the arena or the tensor. The tensor must be valid. A type
// that NumPy lacks is named as ml_dtypes names it, which numpy.load understands once that is imported.
enum { NPY_PIECES = 2 };
void npy_encode(struct arena *arena, const ingot_tensor *tensor, struct bytes pieces[NPY_PIECES]);

#endif
