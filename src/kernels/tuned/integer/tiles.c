// The table of integer tiles.
#include "kernels/tuned/integer/tiles.h"

// For each instruction set, from the fastest down to one that needs no more.
const struct integer_tile integer_tiles[] = {
    {"portable", ISA_PORTABLE, 0, DOT_WIDENED, 6, 4, 8, 1.6F},
    {"avx-vnni", ISA_AVX2, FEATURE_AVX_VNNI, DOT_BYTES, 6, 8, 16, 4},
    {"avx2", ISA_AVX2, 0, DOT_WIDENED, 6, 8, 16, 1.4F},
    {"avx512-vnni", ISA_AVX512, FEATURE_AVX512_VNNI, DOT_BYTES, 6, 16, 64, 4},
    {"avx512", ISA_AVX512, 0, DOT_WIDENED, 6, 16, 64, 1.2F},
    {"neon-i8mm", ISA_NEON, FEATURE_DOT_PRODUCT | FEATURE_I8MM, DOT_MATRICES, 6, 4, 16, 5},
    {"neon-dotprod", ISA_NEON, FEATURE_DOT_PRODUCT, DOT_SIGNED_BYTES, 6, 4, 16, 3.5F},
    {"neon", ISA_NEON, 0, DOT_WIDENED, 6, 4, 16, 1},
};

int best_integer_tile(const struct target *target)
{
    int row = 0;
    while (integer_tiles[row].isa != target->isa || integer_tiles[row].features & ~target->features)
        row++;
    return row;
}
