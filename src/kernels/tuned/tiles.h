// The table of register tiles. Packing and blocking take all that they know about one from its row.
//
// A new tile is a row, and a function in the table of its instruction set: isa/table.c for floats, and
// isa/integer_table.c for bytes.
#ifndef INGOT_KERNELS_TUNED_TILES_H
#define INGOT_KERNELS_TUNED_TILES_H

#include "base/types.h"
#include "kernels/target.h"

// How a tile of floats multiplies. Every instruction set has the first.
enum fma { FMA_PLAIN, FMA_BROAD, FMA_BFLOAT16, FMA_COUNT };

// How a tile of bytes does. All are exact, and all read weights packed as words of four signed bytes.
enum dot {
    DOT_WIDENED,      // the input is widened to 16 bits as it is staged, and the weights in registers
    DOT_BYTES,        // four unsigned by four signed bytes in one instruction
    DOT_SIGNED_BYTES, // the same with both signed, so the input is taken less 128
    DOT_MATRICES,     // two rows by two columns of eight bytes in one instruction
    DOT_COUNT
};

enum { WORD_BYTES = 4, BROAD_ROWS = 4, BROAD_COLUMNS = 24, BFLOAT16_COLUMNS = 64 };

struct tile {
    const char *name;
    enum isa isa;
    unsigned features;   // that it needs besides
    ingot_type operands; // float32, bfloat16 or uint8
    int rows, lanes,
        columns;       // a panel of weights is `columns` wide; of bytes, the last is a multiple of `lanes`
    int least_columns; // of a matrix, for the tile to be chosen, unless they fill whole panels

    // Of floats:
    enum fma fma;
    int lone_row_columns; // that it fetches at once for a single row, if a block might have fewer

    // Of bytes:
    enum dot dot;
    float speed;         // over the float32 tile
    bool has_slow_pairs; // so Winograd's 16-bit numbers never pay
    // The most steps of the depth that may share a scale, with blockwise weights of 4 bits and of 8. Where it
    // is 0, the tile takes only rows of floats.
    int longest_runs[2];
};

extern const struct tile tile_table[];

// These return a row of the table. The first is for a matrix of so many columns, and gives -1 if there is
// none.
int best_tile(const struct target *target, ingot_type operands, int64_t columns);
int plain_tile(const struct target *target);                   // of float32, for any operands
int packed_tile(const struct target *target, int64_t columns); // for a matmul whose floats are packed

unsigned float_tile_features(const struct target *target); // that those two may choose to need

// Of an operand that may be of halves.
static inline size_t float_bytes(ingot_type halves)
{
    return halves ? sizeof(uint16_t) : sizeof(float);
}

// The rows of a panel that hold so many of a matrix of floats.
static inline int64_t packed_depth(const struct tile *tile, int64_t depth)
{
    return tile->operands == INGOT_BFLOAT16 ? (depth + 1) / 2 : depth;
}

#endif
