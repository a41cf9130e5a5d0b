// The tiles for blockwise weights, which widen them in registers, and the quantiser of their rows.
//
// A run's sums stay in registers. Their scaled total, which changes once a run, is kept in L1.
#include <float.h>

#include "kernels/tuned/isa/requantize.h"
#include "kernels/tuned/pack.h"

typedef words tile_sums[INTEGER_ROWS][INTEGER_VECTORS];
typedef vector float_sums[INTEGER_ROWS][INTEGER_VECTORS];

enum { STEP_BYTES = INTEGER_VECTORS * VECTOR_BYTES };

struct walker {
    const char *a[INTEGER_ROWS], *b;
    const float *scales;
    int64_t offset; // in each row
    uintptr_t ahead, ahead_step;
};

// A tall strip shares the fetching with others, as a rule. A low one is alone, and fetches from so near that
// it can go straight to L1, which took 4% off a decoder's step.
INLINE void fetch_ahead(int rows, struct walker *walker)
{
    const int lines = 1 + (rows < INTEGER_ROWS - 1 ? STEP_BYTES : STEP_BYTES / 4) / LINE_BYTES;
    UNROLL
    for (int line = 0; line < lines; line++) {
        uintptr_t address = walker->ahead + (uintptr_t)line * LINE_BYTES;
        if (rows < INTEGER_ROWS / 2)
            __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
        else
            prefetch(address);
    }
    walker->ahead += walker->ahead_step;
}

INLINE void add_byte_word(enum dot dot, int bits, int rows, tile_sums sums, struct walker *walker)
{
    UNROLL
    for (int shift = 0; shift < 8; shift += bits, walker->offset += WORD_BYTES) {
        words weights[INTEGER_VECTORS];
        if (LANES < 16) // there are not registers for both halves
            RELOAD();
        UNROLL
        for (int64_t v = 0; v < INTEGER_VECTORS; v++) {
            words x = load_words(walker->b + v * VECTOR_BYTES);
            weights[v] = bits == 8 ? x : x >> shift & 0xf0f0f0f;
        }
        UNROLL
        for (int row = 0; row < INTEGER_ROWS; row++) {
            if (row >= rows) // as the loop's bound, this makes Clang keep sums in memory
                continue;
            words x = splat_word(walker->a[row] + walker->offset);
            UNROLL
            for (int v = 0; v < INTEGER_VECTORS; v++)
                sums[row][v] = dot == DOT_WIDENED ? add_in_halves(sums[row][v], weights[v], x)
                                                  : add_bytes(dot, sums[row][v], weights[v], x);
        }
    }
}

INLINE vector widened(int bits, const char *word, int shift, const float *zero_points)
{
    unsigned_words x = (unsigned_words)load_words(word) >> shift;
    return as_floats((words)x & ((1 << bits) - 1)) - vector_load(zero_points);
}

INLINE void add_float_word(int bits, int rows, float_sums sums, struct walker *walker,
                           const float *zero_points)
{
    UNROLL
    for (int shift = 0; shift < 32; shift += bits, walker->offset += WORD_BYTES) {
        vector weights[INTEGER_VECTORS];
        if (rows > 2) // there are not registers for the words and the zero points
            RELOAD();
        UNROLL
        for (int64_t v = 0; v < INTEGER_VECTORS; v++) {
            const char *word = walker->b + v * VECTOR_BYTES;
            weights[v] = bits == 32 ? vector_load((const float *)word)
                                    : widened(bits % 32, word, shift, zero_points + v * LANES);
        }
        UNROLL
        for (int row = 0; row < INTEGER_ROWS; row++) {
            if (row >= rows)
                continue;
            vector x = vector_splat(*(const float *)(walker->a[row] + walker->offset));
            UNROLL
            for (int v = 0; v < INTEGER_VECTORS; v++)
                sums[row][v] = vector_accumulate(sums[row][v], x, weights[v]);
        }
    }
}

INLINE void add_to_total(float *total, vector sum, vector scale)
{
    vector_store(total, vector_fma(sum, scale, vector_load(total)));
}

// The two scales are applied in turn, since their product may be too large or too small for a float.
INLINE void scale_byte_sums(enum dot dot, bool has_zeros, int rows, tile_sums sums,
                            const struct walker *walker, const float *scales, float *totals)
{
    UNROLL
    for (int64_t row = 0; row < rows; row++) {
        const struct run_terms *terms = (const struct run_terms *)(walker->a[row] + walker->offset);
        vector step = vector_splat(terms->scale);
        UNROLL
        for (int64_t v = 0; v < INTEGER_VECTORS; v++) {
            words sum = sums[row][v];
            if (dot == DOT_WIDENED)
                sum = splat_word(&terms->start) + widen_sums(sum);
            vector x = as_floats(sum);
            if (has_zeros)
                x = vector_fma(vector_load(scales + INTEGER_COLUMNS + v * LANES),
                               vector_splat(terms->less_sum), x);
            add_to_total(totals + row * BLOCK_COLUMNS + v * LANES, x * vector_load(scales + v * LANES), step);
        }
    }
}

// Some rows by some runs of one panel.
struct strip {
    const struct blockwise_tile *tile;
    const char *a, *b;
    const float *scales; // of each run, and then any zero points
    int64_t runs;
    uintptr_t ahead;
    int64_t column;                 // in the tile
    bool is_first;                  // of the depth's slices
    float centres[INTEGER_COLUMNS]; // the zero points of weights that have none
};

INLINE void add_float_run(int bits, int rows, const struct strip *strip, struct walker *walker, float *totals)
{
    const bool has_zeros = strip->tile->format.has_zeros;
    const float *scales = walker->scales;
    const int64_t end = walker->offset + (int64_t)strip->tile->format.run * WORD_BYTES;
    float_sums sums = {{{0}}};
    walker->scales += (1 + (int64_t)has_zeros) * INTEGER_COLUMNS;
    do {
        OPAQUE(walker->offset);
        if (bits < 32)
            fetch_ahead(rows, walker);
        add_float_word(bits, rows, sums, walker, has_zeros ? scales + INTEGER_COLUMNS : strip->centres);
        walker->b += STEP_BYTES;
    } while (walker->offset < end);
    RELOAD(); // or the totals would take the sums' registers
    UNROLL
    for (int64_t row = 0; row < rows; row++) {
        UNROLL
        for (int64_t v = 0; v < INTEGER_VECTORS; v++)
            add_to_total(totals + row * BLOCK_COLUMNS + v * LANES, sums[row][v],
                         vector_load(scales + v * LANES));
    }
}

INLINE void add_byte_run(enum dot dot, int bits, int rows, struct weight_format format, struct walker *walker,
                         float *totals)
{
    const float *scales = walker->scales;
    const int64_t end = walker->offset + format.run;
    tile_sums sums;
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (int v = 0; v < INTEGER_VECTORS; v++)
            sums[row][v] = dot == DOT_WIDENED ? (words){0} : splat_word(walker->a[row] + end);
    }
    walker->scales += (1 + (int64_t)format.has_zeros) * INTEGER_COLUMNS;
    do {
        OPAQUE(walker->offset);
        fetch_ahead(rows, walker);
        add_byte_word(dot, bits, rows, sums, walker);
        walker->b += STEP_BYTES;
    } while (walker->offset < end);
    if (rows > 2) // or the totals would take the sums' registers
        RELOAD();
    if (format.has_zeros)
        scale_byte_sums(dot, true, rows, sums, walker, scales, totals);
    else
        scale_byte_sums(dot, false, rows, sums, walker, scales, totals);
    walker->offset += sizeof(struct run_terms);
}

// `dot` is DOT_COUNT for rows of floats, and `bits` is 32 for weights that have been widened.
INLINE void multiply_strip(enum dot dot, int bits, int rows, struct strip *strip, float *totals)
{
    const struct blockwise_tile *tile = strip->tile;
    const struct weight_format format = tile->format;
    struct walker walker = {.b = strip->b,
                            .scales = strip->scales,
                            .ahead = strip->ahead,
                            .ahead_step = (uintptr_t)tile->ahead_step};
    UNROLL
    for (int64_t row = 0; row < rows; row++) {
        walker.a[row] = strip->a + row * tile->row_bytes;
        OPAQUE(walker.a[row]);
    }
    for (int64_t run = strip->runs; run > 0; run--) {
        if (dot == DOT_COUNT)
            add_float_run(bits, rows, strip, &walker, totals);
        else
            add_byte_run(dot, bits, rows, format, &walker, totals);
    }
    strip->ahead = walker.ahead;
}

// Only the low four bits of each code count.
INLINE vector look_up_levels(const float *levels, words codes)
{
#if defined(INGOT_ISA_AVX512)
    return _mm512_permutexvar_ps((__m512i)codes, vector_load(levels));
#elif defined(INGOT_ISA_AVX2)
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(vector_load(levels), (__m256i)codes),
                            _mm256_permutevar8x32_ps(vector_load(levels + LANES), (__m256i)codes),
                            (vector)((unsigned_words)codes << 28));
#else
    codes &= LEVELS - 1;
    return (vector){levels[codes[0]], levels[codes[1]], levels[codes[2]], levels[codes[3]]};
#endif
}

// The weights become their levels, or themselves less their zero points.
INLINE void widen_runs(int bits, bool has_levels, const struct strip *strip, float *restrict target)
{
    const struct weight_format *format = &strip->tile->format;
    const int64_t per_word = 32 / bits;
    const char *b = strip->b;
    for (int64_t run = 0; run < strip->runs; run++) {
        const float *zero_points =
            format->has_zeros ? strip->scales + (2 * run + 1) * INTEGER_COLUMNS : strip->centres;
        for (int64_t step = 0; step < format->run; step += per_word, target += per_word * INTEGER_COLUMNS) {
            UNROLL
            for (int64_t v = 0; v < INTEGER_VECTORS; v++, b += VECTOR_BYTES) {
                prefetch((uintptr_t)b + SLICE_BYTES / 2);
                UNROLL
                for (int64_t i = 0; i < per_word; i++)
                    vector_store(target + i * INTEGER_COLUMNS + v * LANES,
                                 has_levels
                                     ? look_up_levels(strip->tile->levels, load_words(b) >> (int)i * bits)
                                     : widened(bits, b, (int)i * bits, zero_points + v * LANES));
            }
        }
    }
}

typedef void strip_function(struct strip *strip, float *restrict totals);
typedef strip_function *const strips_table[3][INTEGER_ROWS]; // for 4, 8 and 32 bits

// Row by row, so that the fetches are spread over the work. The logits of a prompt are far from any cache.
static void start_row(const struct strip *strip, int64_t row)
{
    const struct blockwise_tile *tile = strip->tile;
    uintptr_t results = tile->results + (uintptr_t)(row * tile->result_step + strip->column * WORD_BYTES);
    UNROLL
    for (int64_t v = 0; v < INTEGER_VECTORS; v++) {
        vector_store(tile->totals + row * BLOCK_COLUMNS + strip->column + v * LANES, vector_splat(0));
        if (v * VECTOR_BYTES % LINE_BYTES == 0)
            prefetch(results + (uintptr_t)v * VECTOR_BYTES);
    }
}

// Rows are shared evenly among the strips, since a low one widens as many weights for fewer sums.
static void multiply_strips(strip_function *const *strips, struct strip *strip, const char *a)
{
    const struct blockwise_tile *tile = strip->tile;
    int count = (int)(tile->rows + INTEGER_ROWS - 1) / INTEGER_ROWS;
    int height = (int)tile->rows / count, taller = (int)tile->rows % count;
    for (int64_t i = 0, row = 0; i < count; i++) {
        int rows = height + (i < taller);
        for (int j = 0; j < rows && strip->is_first; j++)
            start_row(strip, row + j);
        strip->a = a + row * tile->row_bytes;
        strips[rows - 1](strip, tile->totals + row * BLOCK_COLUMNS + strip->column);
        row += rows;
    }
}

static void widen_slice(struct strip *strip)
{
    const struct blockwise_tile *tile = strip->tile;
    if (tile->format.has_levels)
        widen_runs(4, true, strip, tile->widened);
    else if (tile->format.bits == 4)
        widen_runs(4, false, strip, tile->widened);
    else
        widen_runs(8, false, strip, tile->widened);
    strip->b = (const char *)tile->widened;
}

// A slice of the depth at a time. Its scales are widened into L1 if they are halves. So are its weights if
// they have levels, or if many rows of floats share them. The sums are the same.
static void multiply_panel(strips_table strips, struct strip *strip, const char *panel)
{
    enum { LEAST_SHARING_ROWS = 64 };
    const struct blockwise_tile *tile = strip->tile;
    const struct weight_format format = tile->format;
    bool widens = format.has_levels || (format.has_float_rows && tile->rows >= LEAST_SHARING_ROWS);
    int64_t most = widens ? (LANES < 16 ? 256 : 128) / format.run : MOST_SLICE_RUNS;
    int64_t parameters = (1 + (int64_t)format.has_zeros) * INTEGER_COLUMNS;
    int64_t run_bytes = format.has_float_rows ? (int64_t)format.run * WORD_BYTES
                                              : format.run + (int64_t)sizeof(struct run_terms);
    float *scales = tile->widened + SLICE_BYTES / sizeof(float);
    for (int64_t run = 0; run < tile->runs; run += most) {
        strip->is_first = run == 0;
        strip->runs = min_int(most, tile->runs - run);
        strip->b = panel + tile->header_bytes + run * format.run * format.bits / 8 * INTEGER_COLUMNS;
        strip->scales = format.halves ? scales : (const float *)panel + run * parameters;
        const uint16_t *stored = (const uint16_t *)panel + run * parameters;
        if (format.halves)
            ISA_NAME(widen_rows)(format.halves, scales, stored, 0, 1, strip->runs * parameters);
        if (widens)
            widen_slice(strip);
        multiply_strips(strips[widens ? 2 : format.bits / 8], strip, tile->a + run * run_bytes);
    }
}

static uintptr_t multiply_panels(strips_table strips, const struct blockwise_tile *tile)
{
    struct strip strip = {.tile = tile, .ahead = tile->ahead};
    for (int i = 0; i < INTEGER_COLUMNS; i++)
        strip.centres[i] = (float)blockwise_centre(tile->format.bits);
    const char *panel = tile->panels;
    for (; strip.column < tile->columns; strip.column += INTEGER_COLUMNS, panel += tile->panel_bytes)
        multiply_panel(strips, &strip, panel);
    return strip.ahead;
}

#define DEFINE_STRIP(name, dot, bits, rows) \
    static void ISA_NAME(name##_##bits##_bits_##rows)(struct strip * strip, float *restrict totals) \
    { \
        multiply_strip(dot, bits, rows, strip, totals); \
    }
#define NAME_STRIP(name, dot, bits, rows) \
    [((bits) > 4) + ((bits) > 8)][(rows)-1] = ISA_NAME(name##_##bits##_bits_##rows),
#define EACH_HEIGHT(X, ...) \
    X(__VA_ARGS__, 1) \
    X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4) X(__VA_ARGS__, 5) X(__VA_ARGS__, 6)
#define NIBBLES(X, ...) EACH_HEIGHT(X, __VA_ARGS__, 4)
#define BOTH_WIDTHS(X, ...) NIBBLES(X, __VA_ARGS__) EACH_HEIGHT(X, __VA_ARGS__, 8)
#define ALL_WIDTHS(X, ...) BOTH_WIDTHS(X, __VA_ARGS__) EACH_HEIGHT(X, __VA_ARGS__, 32)
#define DEFINE_MULTIPLY(name, dot, STRIPS) \
    STRIPS(DEFINE_STRIP, name, dot) \
    uintptr_t ISA_NAME(name)(const struct blockwise_tile *tile) \
    { \
        static strips_table strips = {STRIPS(NAME_STRIP, name, dot)}; \
        return multiply_panels(strips, tile); \
    }
#define DEFINE_BYTE_DOT(name, dot) DEFINE_MULTIPLY(blockwise_##name, dot, BOTH_WIDTHS)

DEFINE_MULTIPLY(blockwise_floats, DOT_COUNT, ALL_WIDTHS)
#ifdef HAS_16_BIT_SUMS
DEFINE_MULTIPLY(blockwise_widened, DOT_WIDENED, NIBBLES)
#endif
EACH_BYTE_DOT(DEFINE_BYTE_DOT)

static void put_even_steps_first(char *run, int64_t runs, int64_t length)
{
    typedef uint8_t sixteen __attribute__((vector_size(16)));
    for (; runs > 0; runs--, run += length + sizeof(struct run_terms)) {
        for (int64_t i = 0; i < length; i += sizeof(sixteen)) {
            sixteen x;
            memcpy(&x, run + i, sizeof x);
            x = SHUFFLE_AS(sixteen, x, x, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
            memcpy(run + i, &x, sizeof x);
        }
    }
}

// Magnitudes are compared as integers, so NaN is the greatest, and spreads through the scale.
void ISA_NAME(quantize_runs)(char *target, const float *row, int64_t runs, int64_t length, int32_t offset,
                             int bits)
{
    enum { LEAST_MAGNITUDE = 8 << 23 }; // 2^-119, by which 127 can be divided
    typedef int8_t steps __attribute__((vector_size(LANES)));
    char *first = target;
    for (int64_t run = 0; run < runs; run++, row += length, target += length + sizeof(struct run_terms)) {
        words largest = (words){0} + LEAST_MAGNITUDE, sums = {0};
        for (int64_t i = 0; i < length; i += LANES)
            largest = max_words(largest, load_words(row + i) & INT32_MAX);
        vector magnitude = (vector)across_words(largest, true), factor = vector_splat(INT8_MAX) / magnitude;
        for (int64_t i = 0; i < length; i += LANES) {
            words rounded = round_to_words(vector_load(row + i) * factor);
            steps narrow = __builtin_convertvector(rounded, steps);
            memcpy(target + i, &narrow, sizeof narrow);
            sums = (words)((unsigned_words)sums + (unsigned_words)rounded);
        }
        int32_t sum = magnitude[0] <= FLT_MAX ? across_words(sums, false)[0] : 0;
        *(struct run_terms *)(target + length) =
            (struct run_terms){sum * offset, magnitude[0] * (1.0F / INT8_MAX), (float)-sum};
    }
    if (bits == 4)
        put_even_steps_first(first, runs, length);
}
