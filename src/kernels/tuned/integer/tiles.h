// The table of integer tiles. A new processor is a new row, and its instruction in isa/integers.h.
#ifndef INGOT_KERNELS_TUNED_INTEGER_TILES_H
#define INGOT_KERNELS_TUNED_INTEGER_TILES_H

#include "kernels/target.h"

// How a tile multiplies. All are exact, and all read weights packed as words of four signed bytes.
enum dot {
    DOT_WIDENED,      // the input is widened to 16 bits as it is staged, and the weights in registers
    DOT_BYTES,        // four unsigned by four signed bytes in one instruction
    DOT_SIGNED_BYTES, // the same with both signed, so the input is taken less 128
    DOT_MATRICES,     // two rows by two columns of eight bytes in one instruction
    DOT_COUNT
};

enum { WORD_BYTES = 4 };

struct integer_tile {
    const char *name;
    enum isa isa;
    unsigned features; // that it needs besides
    enum dot dot;
    int rows, lanes, columns; // a panel of weights is `columns` wide, and the last a multiple of `lanes`
    float speed;              // over the float32 tile
};

extern const struct integer_tile integer_tiles[];

int best_integer_tile(const struct target *target);

#endif
