// NumPy's strings, which all have one width and are padded with zeros, and Ingot's, which end in a NUL.
#ifndef INGOT_IO_NPY_STRINGS_H
#define INGOT_IO_NPY_STRINGS_H

#include <stdint.h>

#include "base/arena.h"

struct padded_strings {
    bool is_unicode; // the dtype 'U', of little-endian code points; otherwise 'S', of bytes
    size_t width;    // in bytes, and not 0
    const char *data;
};

enum { CODE_POINT_BYTES = 4 };

// Code points become UTF-8, and bytes stay as they are. Throws at a string that holds a NUL or a surrogate.
const char **strings_unpad(struct arena *arena, struct padded_strings padded, int64_t count);

// As code points, unless some string is not UTF-8.
struct padded_strings strings_pad(struct arena *arena, const char *const *strings, int64_t count);

#endif
