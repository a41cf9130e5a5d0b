// The tile for narrow groups, in which each lane multiplies a word of its own. integer/grouped.c explains it.
#include "kernels/tuned/isa/requantize.h"
#include "kernels/tuned/pack.h"

typedef words tile_sums[INTEGER_ROWS][GROUP_VECTORS];

#define ZIP_2(i) (i), (i) + LANES, (i) + 1, (i) + 1 + LANES
#if defined(INGOT_ISA_AVX512)
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2), ZIP_2((i) + 4), ZIP_2((i) + 6)
#elif defined(INGOT_ISA_AVX2)
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2)
#else
#define ZIP(i) ZIP_2(i)
#endif

// The first lane of each of n vectors, then the second of each, and so on.
INLINE void interleave_vectors(int n, words *x)
{
    UNROLL
    for (int round = 1; round < n; round *= 2) {
        words zipped[GROUP_VECTORS];
        UNROLL
        for (int64_t v = 0; v < n / 2; v++) {
            zipped[2 * v] = SHUFFLE_AS(words, x[v], x[v + n / 2], ZIP(0));
            zipped[2 * v + 1] = SHUFFLE_AS(words, x[v], x[v + n / 2], ZIP(LANES / 2));
        }
        UNROLL
        for (int v = 0; v < n; v++)
            x[v] = zipped[v];
    }
}

// Moves each lane down by one within its group of `turns`.
INLINE words rotate_groups(words x, int64_t turns)
{
#ifdef INGOT_ISA_AVX2
    const words lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    words last = (words){0} + (int32_t)(turns - 1);
    return (words)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)((lanes & ~last) | ((lanes + 1) & last)));
#elif defined(INGOT_ISA_AVX512)
    return (words)vector_rotate_groups((vector)x, (int)turns);
#else
    return turns == LANES ? SHUFFLE_AS(words, x, x, 1, 2, 3, 0) : SHUFFLE_AS(words, x, x, 1, 0, 3, 2);
#endif
}

INLINE void add_tap(enum dot dot, int n, int rows, tile_sums sums, const uint8_t *const *a, int64_t offset,
                    const char *b)
{
    words weights[GROUP_VECTORS];
    UNROLL
    for (int64_t v = 0; v < n; v++)
        weights[v] = load_words(b + v * VECTOR_BYTES);
    UNROLL
    for (int row = 0; row < rows; row++) {
        words x = load_words(a[row] + offset);
        UNROLL
        for (int v = 0; v < n; v++)
            sums[row][v] = (n == 2 ? add_pairs : add_bytes)(dot, sums[row][v], x, weights[v]);
    }
}

// Returns the next panel.
INLINE const char *multiply_panel(enum dot dot, int n, int rows, const struct grouped_block *block,
                                  const uint8_t *const *a, int64_t column, const char *b, int32_t *totals)
{
    tile_sums sums = {{{0}}};
    for (int64_t turn = 0; turn < block->turns; turn++) {
        for (int64_t segment = 0; segment < block->segments; segment++) {
            int64_t offset = block->offsets[segment] + block->first + column * WORD_BYTES / n;
            for (int64_t x = block->width; x > 0; x--, offset += block->pixel_bytes) {
                OPAQUE(offset);
                add_tap(dot, n, rows, sums, a, offset, b);
                b += (int64_t)n * VECTOR_BYTES;
            }
        }
        if (block->turns == 1)
            break;
        UNROLL
        for (int i = 0; i < rows * n; i++)
            sums[i / n][i % n] = rotate_groups(sums[i / n][i % n], block->turns);
    }
    RELOAD();
    const int32_t *start = block->to.terms->start + column;
    UNROLL
    for (int64_t row = 0; row < rows; row++) {
        interleave_vectors(n, sums[row]);
        UNROLL
        for (int64_t v = 0; v < n; v++)
            store_words(totals + row * BLOCK_COLUMNS + column + v * LANES,
                        sums[row][v] + load_words(start + v * LANES));
    }
    return b;
}

// A word holds n numbers. A last strip that is too low repeats its last row.
INLINE void multiply_block(enum dot dot, int n, const struct grouped_block *block)
{
    const int rows = n <= INTEGER_VECTORS ? INTEGER_ROWS : 2; // what the registers hold
    _Alignas(LINE_BYTES) int32_t totals[INTEGER_ROWS * BLOCK_COLUMNS];
    for (int64_t row = 0; row < block->rows; row += rows) {
        const uint8_t *a[INTEGER_ROWS];
        UNROLL
        for (int i = 0; i < rows; i++)
            a[i] = block->a[min_int(row + i, block->rows - 1)];
        const char *b = block->panels;
        for (int64_t column = 0; column < block->columns; column += (int64_t)n * LANES)
            b = multiply_panel(dot, n, rows, block, a, column, b, totals);
        ISA_NAME(finish_sums)(&block->to, totals, row, min_int(block->rows - row, rows), 0, block->columns);
    }
}

#define DEFINE_GROUPED(name, dot, n) \
    void ISA_NAME(name)(const struct grouped_block *block) \
    { \
        multiply_block(dot, n, block); \
    }
#define DEFINE_DOT(name, dot) DEFINE_GROUPED(grouped_##name, dot, WORD_BYTES)

DEFINE_GROUPED(grouped_pairs, DOT_WIDENED, 2)
EACH_BYTE_DOT(DEFINE_DOT)
