// The table of tiles, and the choice of one.
#include "kernels/tuned/tiles.h"

enum {
    LONGEST_RUN = 128,  // an outlier among the inputs costs all its run their precision
    NIBBLES_IN_16 = 32, // without a dot product, 16-bit sums hold this many products with 4-bit weights
};

// For each instruction set and kind of operands, from the best down to one that always serves.
const struct tile tile_table[] = {
    {"portable", ISA_PORTABLE, 0, INGOT_FLOAT32, 6, 4, 8, .fma = FMA_PLAIN},
    // With fewer columns, a narrow last panel loses what the others gain.
    {"avx2-broad", ISA_AVX2, 0, INGOT_FLOAT32, BROAD_ROWS, 8, BROAD_COLUMNS, .least_columns = 256,
     .fma = FMA_BROAD, .lone_row_columns = 4 * BROAD_COLUMNS},
    {"avx2", ISA_AVX2, 0, INGOT_FLOAT32, 6, 8, 16, .fma = FMA_PLAIN},
    {"avx512", ISA_AVX512, 0, INGOT_FLOAT32, 6, 16, 64, .fma = FMA_PLAIN},
    {"neon", ISA_NEON, 0, INGOT_FLOAT32, 6, 4, 16, .fma = FMA_PLAIN},

    // With fewer columns, rounding a row costs what its products save.
    {"avx512-bf16", ISA_AVX512, FEATURE_AVX512_BF16, INGOT_BFLOAT16, 6, 16, BFLOAT16_COLUMNS,
     .least_columns = 32, .fma = FMA_BFLOAT16},

    {"portable", ISA_PORTABLE, 0, INGOT_UINT8, 6, 4, 8, .dot = DOT_WIDENED, .speed = 1.6F},
    {"avx-vnni", ISA_AVX2, FEATURE_AVX_VNNI, INGOT_UINT8, 6, 8, 16, .dot = DOT_BYTES, .speed = 4,
     .longest_runs = {LONGEST_RUN, LONGEST_RUN}},
    {"avx2", ISA_AVX2, 0, INGOT_UINT8, 6, 8, 16, .dot = DOT_WIDENED, .speed = 1.4F,
     .longest_runs = {NIBBLES_IN_16, 0}},
    {"avx512-vnni", ISA_AVX512, FEATURE_AVX512_VNNI, INGOT_UINT8, 6, 16, 64, .dot = DOT_BYTES, .speed = 4,
     .longest_runs = {LONGEST_RUN, LONGEST_RUN}},
    {"avx512", ISA_AVX512, 0, INGOT_UINT8, 6, 16, 64, .dot = DOT_WIDENED, .speed = 1.2F,
     .longest_runs = {NIBBLES_IN_16, 0}},
    {"neon-i8mm", ISA_NEON, FEATURE_DOT_PRODUCT | FEATURE_I8MM, INGOT_UINT8, 6, 4, 16, .dot = DOT_MATRICES,
     .speed = 5, .has_slow_pairs = true, .longest_runs = {LONGEST_RUN, LONGEST_RUN}},
    {"neon-dotprod", ISA_NEON, FEATURE_DOT_PRODUCT, INGOT_UINT8, 6, 4, 16, .dot = DOT_SIGNED_BYTES,
     .speed = 3.5F, .has_slow_pairs = true, .longest_runs = {LONGEST_RUN, LONGEST_RUN}},
    {"neon", ISA_NEON, 0, INGOT_UINT8, 6, 4, 16, .dot = DOT_WIDENED, .speed = 1},
};
enum { TILE_COUNT = sizeof tile_table / sizeof tile_table[0] };

static bool is_allowed(const struct target *target, const struct tile *tile)
{
    return tile->isa == target->isa && !(tile->features & ~target->features) &&
           (tile->operands != INGOT_BFLOAT16 || target->allows_bfloat16);
}

int best_tile(const struct target *target, ingot_type operands, int64_t columns)
{
    for (int row = 0; row < TILE_COUNT; row++) {
        const struct tile *tile = &tile_table[row];
        if (tile->operands == operands && is_allowed(target, tile) &&
            (columns >= tile->least_columns || columns % tile->columns == 0))
            return row;
    }
    return -1;
}

int plain_tile(const struct target *target)
{
    return best_tile(target, INGOT_FLOAT32, 1);
}

int packed_tile(const struct target *target, int64_t columns)
{
    int in_halves = target->allows_bfloat16 ? best_tile(target, INGOT_BFLOAT16, columns) : -1;
    return in_halves >= 0 ? in_halves : best_tile(target, INGOT_FLOAT32, columns);
}

unsigned float_tile_features(const struct target *target)
{
    unsigned features = 0;
    for (const struct tile *tile = tile_table; tile < tile_table + TILE_COUNT; tile++)
        features |= tile->operands != INGOT_UINT8 && is_allowed(target, tile) ? tile->features : 0;
    return features;
}
