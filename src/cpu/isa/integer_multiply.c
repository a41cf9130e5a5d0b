// The integer register tile, and its walk over a block.
#include "cpu/isa/integers.h"

// As in the table of tiles.
#if defined(INGOT_ISA_AVX512) || defined(INGOT_ISA_NEON)
enum { ROWS = 6, VECTORS = 4 };
#else
enum { ROWS = 6, VECTORS = 2 };
#endif
enum { COLUMNS = VECTORS * LANES };

// What a word of the panels holds.
enum operands { BYTES, PAIRS };

typedef words tile_sums[ROWS][VECTORS];

struct strip {
    const struct integer_block *block;
    const uint8_t *const *a;
    const char *panel;
    const int32_t *start;
    int32_t *sums;
    uintptr_t ahead;
};

INLINE void add_step(enum dot dot, bool pairs, int rows, int vectors, tile_sums sums, const uint8_t *const *a,
                     int64_t offset, const words *weights)
{
    UNROLL
    for (int row = 0; row < ROWS; row++) {
        if (row >= rows) // as the loop's bound, this makes Clang keep sums in memory
            continue;
        words x = splat_word(a[row] + offset);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = (pairs ? add_pairs : add_bytes)(dot, sums[row][v], x, weights[v]);
    }
}

// One word of each column.
INLINE void add_word(enum dot dot, enum operands operands, int rows, int vectors, tile_sums sums,
                     const uint8_t *const *a, int64_t offset, const char *b)
{
    bool widens = dot == DOT_WIDENED && operands == BYTES;
    UNROLL
    for (int64_t half = 0; half < 1 + widens; half++) {
        words weights[VECTORS];
        if (half > 0) // there are not registers for both halves
            RELOAD();
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            words x = load_words(b + v * VECTOR_BYTES);
            weights[v] = widens ? (words)(half ? odd_bytes(x) : even_bytes(x)) : x;
        }
        add_step(dot, widens || operands == PAIRS, rows, vectors, sums, a, offset + half * WORD_BYTES,
                 weights);
    }
}

#ifdef INGOT_ISA_NEON

// Each pair of rows of sums becomes its squares of 2 x 2, or back.
INLINE void swap_squares(int rows, int vectors, tile_sums sums)
{
    UNROLL
    for (int row = 0; row < rows; row += 2) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            int64x2_t upper = (int64x2_t)sums[row][v], lower = (int64x2_t)sums[row + 1][v];
            sums[row][v] = (words)vzip1q_s64(upper, lower);
            sums[row + 1][v] = (words)vzip2q_s64(upper, lower);
        }
    }
}

// Takes a segment's words two at a time, and returns how many that was.
INLINE int64_t add_squares(int rows, int vectors, tile_sums sums, const uint8_t *const *a, int64_t offset,
                           const char *b, int64_t count)
{
    swap_squares(rows, vectors, sums);
    for (int64_t word = 0; word + 2 <= count; word += 2, b += 2L * vectors * VECTOR_BYTES) {
        words pairs[ROWS / 2];
        UNROLL
        for (int row = 0; row < rows; row += 2)
            pairs[row / 2] =
                (words)vcombine_u8(vld1_u8(a[row] + offset + word * WORD_BYTES),
                                   vld1_u8(a[row + 1 < rows ? row + 1 : row] + offset + word * WORD_BYTES));
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            words first = load_words(b + v * VECTOR_BYTES),
                  second = load_words(b + (vectors + v) * VECTOR_BYTES);
            words left = vzip1q_s32(first, second), right = vzip2q_s32(first, second);
            UNROLL
            for (int row = 0; row < rows; row += 2) {
                sums[row][v] = add_matrices(sums[row][v], pairs[row / 2], left);
                sums[row + 1][v] = add_matrices(sums[row + 1][v], pairs[row / 2], right);
            }
        }
    }
    swap_squares(rows, vectors, sums);
    return count & -2;
}

#endif

INLINE void multiply_tile(enum dot dot, enum operands operands, int rows, int vectors, struct strip *strip)
{
    const struct integer_block *block = strip->block;
    const int64_t step = dot == DOT_WIDENED && operands == BYTES ? 2 * WORD_BYTES : WORD_BYTES;
    tile_sums sums;
    const uint8_t *a[ROWS];
    UNROLL
    for (int row = 0; row < ROWS; row++) {
        a[row] = row < rows ? strip->a[row] : NULL;
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[row][v] = load_words(strip->start + v * LANES);
    }
    const char *b = strip->panel;
    uintptr_t ahead = strip->ahead, ahead_step = (uintptr_t)block->ahead_step;
    for (int64_t segment = 0; segment < block->segments; segment++) {
        int64_t offset = block->offsets[segment], end = offset + block->words * step;
#ifdef INGOT_ISA_NEON
        if (dot == DOT_MATRICES && operands == BYTES) {
            int64_t done = add_squares(rows, vectors, sums, a, offset, b, block->words);
            offset += done * step;
            b += done * vectors * VECTOR_BYTES;
        }
#endif
        for (; offset < end; offset += step, b += (int64_t)vectors * VECTOR_BYTES) {
            OPAQUE(offset);
            prefetch(ahead);
            if (vectors * VECTOR_BYTES > 2 * LINE_BYTES)
                prefetch(ahead + LINE_BYTES);
            ahead += ahead_step;
            add_word(dot, operands, rows, vectors, sums, a, offset, b);
        }
    }
    strip->ahead = ahead;
    UNROLL
    for (int64_t row = 0; row < rows; row++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            store_words(strip->sums + row * BLOCK_COLUMNS + v * LANES, sums[row][v]);
    }
    strip->a += rows;
    strip->sums += (int64_t)rows * BLOCK_COLUMNS;
}

typedef void strips_function(struct strip *strip, int64_t count);

INLINE uintptr_t multiply_block(strips_function *const strips[ROWS][VECTORS],
                                const struct integer_block *block)
{
    // Rows are shared evenly, since a low tile has too few sums to hide the latency: 25 = 5 x 5.
    int count = (int)(block->rows + ROWS - 1) / ROWS;
    int height = (int)block->rows / count, taller = (int)block->rows % count;
    struct strip strip = {.block = block, .ahead = block->ahead};
    for (int64_t column = 0; column < block->columns; column += COLUMNS) {
        int64_t vectors = min_int(divide_up(block->columns - column, LANES), VECTORS);
        strip.a = block->a;
        strip.panel = block->panels + column * block->segments * block->words * WORD_BYTES;
        strip.start = block->start + column;
        strip.sums = block->sums + column;
        if (taller > 0)
            strips[height][vectors - 1](&strip, taller);
        strips[height - 1][vectors - 1](&strip, count - taller);
    }
    return strip.ahead;
}

// A function for each height and width keeps the register allocator's problem small.
#define DEFINE_STRIPS(name, dot, operands, rows, vectors) \
    static void ISA_NAME(name##_##rows##_by_##vectors)(struct strip * strip, int64_t count) \
    { \
        for (; count > 0; count--) \
            multiply_tile(dot, operands, rows, vectors, strip); \
    }
#define NAME_STRIPS(name, dot, operands, rows, vectors) \
    [(rows)-1][(vectors)-1] = ISA_NAME(name##_##rows##_by_##vectors),
#if defined(INGOT_ISA_AVX512) || defined(INGOT_ISA_NEON)
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4)
#else
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2)
#endif
#define EACH_TILE(...) \
    EACH_WIDTH(__VA_ARGS__, 1) \
    EACH_WIDTH(__VA_ARGS__, 2) \
    EACH_WIDTH(__VA_ARGS__, 3) \
    EACH_WIDTH(__VA_ARGS__, 4) EACH_WIDTH(__VA_ARGS__, 5) EACH_WIDTH(__VA_ARGS__, 6)

#define DEFINE_MULTIPLY(name, dot, operands) \
    EACH_TILE(DEFINE_STRIPS, name, dot, operands) \
    uintptr_t ISA_NAME(name)(const struct integer_block *block) \
    { \
        static strips_function *const strips[ROWS][VECTORS] = {EACH_TILE(NAME_STRIPS, name, dot, operands)}; \
        return multiply_block(strips, block); \
    }

// What a core can do at best: a tile's products with no loads.
INLINE int64_t multiply_in_registers(enum dot dot, int64_t rounds, int32_t *data)
{
    enum { SUMS = 12 };
    words sums[SUMS], x = splat_word(data);
    UNROLL
    for (int i = 0; i < SUMS; i++)
        sums[i] = x + i;
    for (int64_t round = 0; round < rounds; round++) {
        UNROLL
        for (int i = 0; i < SUMS; i++)
#ifdef INGOT_ISA_NEON
            if (dot == DOT_MATRICES)
                sums[i] = add_matrices(sums[i], x, x);
            else
#endif
                sums[i] = dot == DOT_WIDENED ? add_pairs(dot, sums[i], sums[(i + SUMS / 2) % SUMS], x)
                                             : add_bytes(dot, sums[i], x, x);
    }
    UNROLL
    for (int i = 1; i < SUMS; i++)
        sums[0] += sums[i];
    *data = sums[0][0];
    return rounds * SUMS * LANES * 2 * (dot == DOT_WIDENED ? 2 : dot == DOT_MATRICES ? 8 : 4);
}

#define DEFINE_DOT(name, dot) \
    DEFINE_MULTIPLY(multiply_##name, dot, BYTES) \
    DEFINE_MULTIPLY(multiply_pairs_##name, dot, PAIRS) \
    int64_t ISA_NAME(peak_##name)(int64_t rounds, int32_t * data) \
    { \
        return multiply_in_registers(dot, rounds, data); \
    }

DEFINE_DOT(widened, DOT_WIDENED)
EACH_BYTE_DOT(DEFINE_DOT)
