// Finds the loads of a map that go across its rows, as a transpose's do. Such a map runs a tile at a time:
// each of those loads is first turned into a buffer on the stack, which the stage reads along its rows.
#ifndef INGOT_CODEGEN_CPU_TILES_H
#define INGOT_CODEGEN_CPU_TILES_H

#include "codegen/c_printer.h"

enum { TILE_HEIGHT = 32, TILE_WIDTH = 64, MOST_TILES = 4 };

struct tiling {
    int count; // 0 if the nest does not go by tiles
    struct access sources[MOST_TILES];
    struct nest nest; // in which load k of those reads buffer `buffer_count + k`
};

struct tiling plan_tiles(struct arena *arena, const struct nest *nest);

// Declares and fills those buffers, for `height` rows from the present one and the columns `begin` to `end`.
void print_tiles(struct code *code, const struct tiling *tiling);

#endif
