// The integer register tile, and its walk over a block.
#include "kernels/tuned/isa/requantize.h"

enum { ROWS = INTEGER_ROWS, VECTORS = INTEGER_VECTORS, COLUMNS = INTEGER_COLUMNS };

// What a word of the panels holds.
enum operands { BYTES, PAIRS };

typedef words tile_sums[ROWS][VECTORS];

struct strip {
    const struct integer_block *block;
    int64_t row, column, columns;
    const char *panel;
    uintptr_t ahead;
    int32_t *sums; // a block of ROWS, for tiles that do not finish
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

INLINE void start_tile(enum operands operands, int rows, int vectors, tile_sums sums,
                       const struct strip *strip)
{
    const struct integer_block *block = strip->block;
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        words start =
            operands == PAIRS ? (words){0} : load_words(block->to.terms->start + strip->column + v * LANES);
        UNROLL
        for (int row = 0; row < ROWS; row++)
            sums[row][v] = start;
    }
    for (int i = 0; operands == BYTES && i < block->correction_count; i++) {
        const struct correction *correction = &block->corrections[i];
        UNROLL
        for (int row = 0; row < rows; row++) {
            words factor = splat_word(correction->rows + strip->row + row);
            UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[row][v] -= factor * load_words(correction->columns + strip->column + v * LANES);
        }
    }
}

// They arrive while the sums are taken.
INLINE void prefetch_results(enum finishing how, int rows, int vectors, const struct strip *strip)
{
    const struct destination *to = &strip->block->to;
    const char *output = to->output + strip->row * to->output_step + strip->column * result_bytes(how);
    const char *residual = to->residual + strip->row * to->residual_step + strip->column * result_bytes(how);
    UNROLL
    for (int row = 0; row < rows; row++, output += to->output_step, residual += to->residual_step) {
        UNROLL
        for (int64_t line = 0; line < result_bytes(how) * vectors * LANES; line += LINE_BYTES) {
            __builtin_prefetch(output + line);
            if (how != TO_BYTES)
                __builtin_prefetch(residual + line);
        }
    }
}

INLINE void store_tile(int rows, int vectors, tile_sums sums, int32_t *block)
{
    UNROLL
    for (int64_t row = 0; row < rows; row++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            store_words(block + row * BLOCK_COLUMNS + v * LANES, sums[row][v]);
    }
}

// Narrow panels are finished together, after the last.
INLINE void finish_strip(const struct strip *strip, int rows)
{
    const struct integer_block *block = strip->block;
    if (strip->column + COLUMNS >= block->columns)
        ISA_NAME(finish_sums)(&block->to, strip->sums, strip->row, rows, 0, block->columns);
}

// `how` is FINISHINGS for a tile that leaves its sums to finish_sums().
INLINE void finish_tile(enum finishing how, enum operands operands, int rows, int vectors, tile_sums sums,
                        const struct strip *strip)
{
    const struct destination *to = &strip->block->to;
    if (operands == PAIRS) {
        store_tile(rows, vectors, sums, (int32_t *)to->output + strip->row * BLOCK_COLUMNS + strip->column);
    } else if (how == FINISHINGS) {
        store_tile(rows, vectors, sums, strip->sums + strip->column);
        finish_strip(strip, rows);
    } else {
        struct finisher finisher =
            start_finishing(how, vectors, strip->columns, to, strip->row, strip->column);
        UNROLL
        for (int row = 0; row < rows; row++)
            finish_row(how, vectors, &finisher, sums[row]);
    }
}

INLINE void multiply_tile(enum dot dot, enum operands operands, enum finishing how, int rows, int vectors,
                          struct strip *strip)
{
    const struct integer_block *block = strip->block;
    const int64_t step = dot == DOT_WIDENED && operands == BYTES ? 2 * WORD_BYTES : WORD_BYTES;
    tile_sums sums;
    start_tile(operands, rows, vectors, sums, strip);
    if (how != FINISHINGS)
        prefetch_results(how, rows, vectors, strip);
    const uint8_t *a[ROWS];
    UNROLL
    for (int row = 0; row < ROWS; row++)
        a[row] = row < rows ? block->a[strip->row + row] : NULL;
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
    RELOAD();
    finish_tile(how, operands, rows, vectors, sums, strip);
    strip->row += rows;
}

typedef void strips_function(struct strip *strip, int64_t count);
typedef strips_function *const strips_table[FINISHINGS + 1][ROWS][VECTORS];

static inline void run_strips(strips_table strips, enum finishing how, int rows, struct strip *strip,
                              int count)
{
    int64_t last = (strip->columns - 1) / LANES;
    (strips[how][rows - 1][last] ?: strips[FINISHINGS][rows - 1][last])(strip, count);
}

static uintptr_t multiply_block(strips_table strips, const struct integer_block *block)
{
    // Rows are shared evenly, since a low tile has too few sums to hide the latency: 25 = 5 x 5.
    int count = (int)(block->rows + ROWS - 1) / ROWS;
    int height = (int)block->rows / count, taller = (int)block->rows % count;
    enum finishing how = block->to.terms ? block->to.terms->how : FINISHINGS;
    _Alignas(LINE_BYTES) int32_t sums[ROWS * BLOCK_COLUMNS];
    struct strip strip = {.block = block, .ahead = block->ahead, .sums = sums};
    bool shares_sums = block->columns > COLUMNS && block->to.terms;
    for (int done = 0, part; done < count; done += part) {
        int64_t row = strip.row;
        part = shares_sums ? 1 : (done < taller ? taller : count) - done;
        for (strip.column = 0; strip.column < block->columns; strip.column += COLUMNS) {
            strip.row = row;
            strip.columns = min_int(block->columns - strip.column, COLUMNS);
            strip.panel = block->panels + strip.column * block->segments * block->words * WORD_BYTES;
            run_strips(strips, how, height + (done < taller), &strip, part);
        }
    }
    return strip.ahead;
}

// A function for each height and width keeps the register allocator's problem small.
#define DEFINE_STRIPS(name, dot, operands, how, rows, vectors) \
    static void ISA_NAME(name##_##how##_##rows##_by_##vectors)(struct strip * strip, int64_t count) \
    { \
        for (; count > 0; count--) \
            multiply_tile(dot, operands, how, rows, vectors, strip); \
    }
#define NAME_STRIPS(name, dot, operands, how, rows, vectors) \
    [how][(rows)-1][(vectors)-1] = ISA_NAME(name##_##how##_##rows##_by_##vectors),
#if defined(INGOT_ISA_AVX512) || defined(INGOT_ISA_NEON)
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4)
#else
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2)
#endif
#define LOW_TILES(...) \
    EACH_WIDTH(__VA_ARGS__, 1) \
    EACH_WIDTH(__VA_ARGS__, 2) EACH_WIDTH(__VA_ARGS__, 3) EACH_WIDTH(__VA_ARGS__, 4)
#define PLAIN_TILES(...) \
    LOW_TILES(__VA_ARGS__, FINISHINGS) \
    EACH_WIDTH(__VA_ARGS__, FINISHINGS, 5) EACH_WIDTH(__VA_ARGS__, FINISHINGS, 6)

// Only the fastest products are short enough for their finishing to show. Most strips are the tallest.
#ifdef INGOT_ISA_AVX512
#define FINISHING_TILES(X, ...) \
    PLAIN_TILES(X, __VA_ARGS__) \
    EACH_WIDTH(X, __VA_ARGS__, TO_BYTES, 6) \
    X(__VA_ARGS__, TO_BYTES_TWICE, 6, 4) \
    X(__VA_ARGS__, TO_FLOATS, 6, 4) \
    X(__VA_ARGS__, TO_BYTES, 5, 4) X(__VA_ARGS__, TO_BYTES_TWICE, 5, 4) X(__VA_ARGS__, TO_FLOATS, 5, 4)
#else
#define FINISHING_TILES PLAIN_TILES
#endif

#define DEFINE_MULTIPLY(name, dot, operands, TILES) \
    TILES(DEFINE_STRIPS, name, dot, operands) \
    uintptr_t ISA_NAME(name)(const struct integer_block *block) \
    { \
        static strips_table strips = {TILES(NAME_STRIPS, name, dot, operands)}; \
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
#elif defined(HAS_16_BIT_SUMS)
            if (dot == DOT_WIDENED)
                sums[i] = add_in_halves(sums[i], x, x);
            else
#endif
                sums[i] = dot == DOT_WIDENED ? add_pairs(dot, sums[i], sums[(i + SUMS / 2) % SUMS], x)
                                             : add_bytes(dot, sums[i], x, x);
    }
    UNROLL
    for (int i = 1; i < SUMS; i++)
        sums[0] += sums[i];
    *data = sums[0][0];
#ifdef HAS_16_BIT_SUMS
    dot = DOT_BYTES;
#endif
    return rounds * SUMS * LANES * 2 * (dot == DOT_WIDENED ? 2 : dot == DOT_MATRICES ? 8 : 4);
}

#define DEFINE_DOT(name, dot, TILES) \
    DEFINE_MULTIPLY(multiply_##name, dot, BYTES, TILES) \
    DEFINE_MULTIPLY(multiply_pairs_##name, dot, PAIRS, PLAIN_TILES) \
    int64_t ISA_NAME(peak_##name)(int64_t rounds, int32_t * data) \
    { \
        return multiply_in_registers(dot, rounds, data); \
    }
#define DEFINE_BYTE_DOT(name, dot) DEFINE_DOT(name, dot, FINISHING_TILES)

DEFINE_DOT(widened, DOT_WIDENED, PLAIN_TILES)
EACH_BYTE_DOT(DEFINE_BYTE_DOT)
