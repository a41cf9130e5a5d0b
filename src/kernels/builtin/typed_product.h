// The inner kernel of typed_product.c, which isa/typed_tiles.c builds for each instruction set.
#ifndef INGOT_KERNELS_BUILTIN_TYPED_PRODUCT_H
#define INGOT_KERNELS_BUILTIN_TYPED_PRODUCT_H

#include "base/types.h"
#include "kernels/target.h"

enum { TYPED_PANEL_BYTES = 256 }; // whole tiles, on any instruction set

// Of float64, int32 or int64. Strides and the width are in bytes. B's rows may be read up to a whole vector.
struct typed_block {
    ingot_type type;
    int64_t rows, width, depth;
    const char *a, *b;
    char *c;
    int64_t a_stride, b_stride, c_stride;
    bool continues; // the sums that are in C
};

typedef void typed_tiles(const struct typed_block *block);
typed_tiles EACH_BUILD(multiply_typed);

#endif
