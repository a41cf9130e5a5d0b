// Finds the nests that are better run a tile at a time: those that go across memory, as a transpose does, and
// those whose rows are too short to fill a vector.
//
// Such a nest is rewritten to go by columns, with one inner loop: the tile's rows. A load or a store whose
// adjacent elements lie along that loop goes through a buffer on the stack, which is transposed as a whole.
#ifndef INGOT_CODEGEN_CPU_TILES_H
#define INGOT_CODEGEN_CPU_TILES_H

#include "codegen/c_printer.h"

enum { MOST_TILES = 6 };

// What the tile's rows and columns are in the nest as it was given.
enum tile_order {
    NO_TILES,
    TILES_OF_ROWS,       // its last row loop, and its columns
    TILES_OF_SHORT_ROWS, // its vector loop, and its last row loop
    TILES_OF_INNER_LOOP  // its one inner loop, and its columns
};

struct tiling {
    enum tile_order order;
    int height, width; // the most rows and columns in a tile
    int count;
    struct tile {
        struct access access;
        bool is_stored;
    } tiles[MOST_TILES];
    struct nest nest; // in which tile k is buffer `buffer_count + k`
};

struct tiling plan_tiles(struct arena *arena, const struct nest *nest);

// These go before and after the stages, in a loop whose turn is the rows `first` to `last` and the columns
// `begin` to `end`. The first skips the rest of the turn if transposing is all that there is to do.
void print_tile_loads(struct code *code, const struct tiling *tiling);
void print_tile_stores(struct code *code, const struct tiling *tiling);

// Whether it is a map in place whose rows can be taken as one, should they adjoin, as an epilogue's often do.
bool rows_may_join(const struct nest *nest);

#endif
