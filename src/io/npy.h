// NumPy's .npy format, versions 1 to 3.
#ifndef INGOT_IO_NPY_H
#define INGOT_IO_NPY_H

#include "base/file.h"

bool npy_has_magic(struct bytes file);

// The result is row-major and in this machine's byte order. Its data may be unaligned, and lies in the file
// or the arena. Abandons with INGOT_BAD_INPUT or INGOT_UNSUPPORTED.
ingot_tensor npy_parse(struct arena *arena, struct bytes file);

// What precedes the data in a file. The tensor must be valid. A type that NumPy lacks is named as ml_dtypes
// names it, so that numpy.load understands it once that package is imported.
struct bytes npy_header(struct arena *arena, const ingot_tensor *tensor);

#endif
