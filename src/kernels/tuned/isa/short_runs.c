// Products of bytes that are added in 16 bits: making the runs of inputs that allow it, and their tile.
#include "kernels/tuned/isa/requantize.h"

#ifdef HAS_16_BIT_SUMS

#include "kernels/tuned/pack.h"

enum {
    RUN_WORDS = SHORT_RUN / WORD_BYTES,
    // Two inputs that are within this of the centre, and whose sum is, do not saturate with unsigned weights.
    LARGEST_PAIR = 127,
    LARGEST_UNSIGNED_PAIR = 256, // likewise, the sum of two unsigned inputs with signed weights
    TOO_MANY_SQUARES = 0x1fff,   // four of them fit in a half
    ONES = 0x1010101,
    CHUNK_RUNS = 32,
    PATIENCE = 256, // runs whose outliers may all come first
};

_Static_assert(PATIENCE + CHUNK_RUNS * SHORT_RUN < SPARE_OUTLIERS, "a chunk may pass the limit");

// It lies at a fixed distance from its run.
struct run_notes {
    uint16_t starts[2]; // of the two sums, which make up for taking the weights as unsigned
    union {
        uint16_t excesses[2]; // of the two sums: 0 for one that fits
        uint32_t outliers;    // how many, once they have been taken out
    };
    uint32_t first_outlier;
    uint32_t unused;
};

// What the inputs of one 16-bit sum may be, less their centre.
struct bounds {
    int16_t pair;    // the greatest sum of two
    int16_t squares; // a quarter of the greatest sum of all their squares
};

// By the Cauchy-Schwarz inequality, a sum is at most the inputs' norm times the weights'.
static struct bounds bounds_of(const struct short_runs *runs)
{
    int64_t squares = INT16_MAX * INT16_MAX / 4 / max_int(runs->weight_squares, 1);
    return (struct bounds){
        (int16_t)(runs->is_unsigned ? LARGEST_UNSIGNED_PAIR - 2 * *runs->centres : LARGEST_PAIR),
        (int16_t)min_int(squares, TOO_MANY_SQUARES - 1)};
}

static struct run_notes *notes_of(const struct short_runs *runs, int64_t place)
{
    return (struct run_notes *)(runs->bytes + runs->notes_at + place);
}

// ---- Making them ----

// In each word, the two sums of the run that it is part of.
INLINE halves across_run(halves x)
{
    UNROLL
    for (int distance = RUN_WORDS / 2; distance > 0; distance /= 2) {
        words other;
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            other[lane] = ((words)x)[lane ^ distance];
        x += (halves)other;
    }
    return x;
}

INLINE halves add_byte_pairs(bytes x)
{
    return (halves)multiply_to_halves((words)x, (words){0} + ONES);
}

// A vector's runs. The middle bytes of each word swap, as the weights' have.
INLINE void narrow_runs(const struct short_runs *runs, struct bounds bounds, int64_t place, uint8_t centre)
{
    unsigned_words loaded = (unsigned_words)load_words(runs->source + place);
    unsigned_words moved = (loaded ^ loaded >> 8) & 0xff00;
    bytes x = (bytes)(loaded ^ moved ^ moved << 8), centres = (bytes){0} + centre;
    bytes magnitudes = max_bytes(x, centres) - min_bytes(x, centres);
    halves sums = add_byte_pairs(x) - (int16_t)(2 * centre);
    halves is_large = (sums > bounds.pair) | (sums < -LARGEST_PAIR) | ((halves)(magnitudes & 128) != 0);
    words small = (words)(magnitudes & 127);
    halves squares = ((halves)multiply_to_halves(small, small) + 3) >> 2 | (is_large & TOO_MANY_SQUARES);
    words is_first;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        is_first[lane] = lane % RUN_WORDS == 0 ? -1 : 0;
    words starts = (words)((unsigned_words)(across_run(-sums) & 0x1ff) << 7);
    store_words(runs->bytes + place, (words)(runs->is_unsigned ? x : x - centres));
    store_words(notes_of(runs, place),
                (starts & is_first) | ((words)(across_run(squares) > bounds.squares) & ~is_first));
}

typedef int16_t terms __attribute__((vector_size(SHORT_RUN))); // of one of a run's sums

INLINE terms larger_terms(terms a, terms b)
{
#ifdef X86
    return (terms)_mm_max_epi16((__m128i)a, (__m128i)b);
#else
    return (a & (a > b)) | (b & (a <= b));
#endif
}

INLINE terms swap_pairs(terms x)
{
    return SHUFFLE_AS(terms, x, x, 1, 0, 3, 2, 5, 4, 7, 6);
}

// The greatest, or else their sum.
INLINE int across_terms(terms x, bool is_max)
{
    terms other = SHUFFLE_AS(terms, x, x, 4, 5, 6, 7, 0, 1, 2, 3);
    x = is_max ? larger_terms(x, other) : x + other;
    other = SHUFFLE_AS(terms, x, x, 2, 3, 0, 1, 6, 7, 4, 5);
    x = is_max ? larger_terms(x, other) : x + other;
    return (is_max ? larger_terms(x, swap_pairs(x)) : x + swap_pairs(x))[0];
}

// Takes inputs out of one of a run's sums until it fits: those of pairs that would saturate, and then the
// largest. Returns the end of the outliers.
INLINE struct outlier *take_outliers(const struct short_runs *runs, struct bounds bounds, int64_t place,
                                     int half, int16_t centre, struct outlier *outliers)
{
    enum { TERMS = SHORT_RUN / 2, SATURATES = 256 * TERMS };
    const terms indices = {0, 1, 2, 3, 4, 5, 6, 7};
    terms x;
    memcpy(&x, runs->source + place, sizeof x);
    x = (x >> 8 * half & UINT8_MAX) - centre;
    for (;;) {
        terms magnitudes = larger_terms(x, -x), pairs = x + swap_pairs(x);
        terms saturates = (larger_terms(magnitudes, -pairs) > LARGEST_PAIR) | (pairs > bounds.pair);
        terms small = magnitudes & LARGEST_PAIR;
        int worst = across_terms((saturates & SATURATES) | magnitudes * TERMS | indices, true);
        if ((worst < SATURATES) & (across_terms((small * small + 3) >> 2, false) <= bounds.squares))
            return outliers;
        int i = worst & (TERMS - 1), byte = 2 * half + (i & 1),
            input = runs->source[place + 2L * i + half] - centre;
        int64_t word = place + (int64_t)(i >> 1) * WORD_BYTES;
        *outliers++ = (struct outlier){(uint32_t)word, (uint32_t)worst / TERMS % 256 << 8 * byte,
                                       (uint32_t)(input >> 31) | 0x10001U};
        runs->bytes[word + byte] = runs->is_unsigned ? (uint8_t)centre : 0;
        notes_of(runs, place)->starts[half] += (uint16_t)(128 * input);
        x &= indices != (int16_t)i;
    }
}

// Up to CHUNK_RUNS runs, which follow those with the outliers before `next`. Returns the end of their own.
INLINE struct outlier *make_chunk(const struct short_runs *runs, struct bounds bounds, int64_t place,
                                  int64_t count, uint8_t centre, struct outlier *next)
{
    for (int64_t i = 0; i < count * SHORT_RUN; i += VECTOR_BYTES)
        narrow_runs(runs, bounds, place + i, centre);
    uint64_t unfit = 0; // a bit for each sum
    for (int64_t i = count - 1; i >= 0; i--) {
        struct run_notes *notes = notes_of(runs, place + i * SHORT_RUN);
        unfit = unfit << 2 | (uint64_t)(notes->excesses[1] != 0) << 1 | (notes->excesses[0] != 0);
        notes->outliers = 0;
    }
    uint32_t first = (uint32_t)(next - runs->outliers);
    for (; unfit; unfit &= unfit - 1) {
        int sum = __builtin_ctzll(unfit);
        int64_t run = place + (int64_t)(sum >> 1) * SHORT_RUN;
        struct outlier *end = take_outliers(runs, bounds, run, sum & 1, centre, next);
        notes_of(runs, run)->outliers += (uint32_t)(end - next);
        next = end;
    }
    for (; count > 0; count--, place += SHORT_RUN) {
        notes_of(runs, place)->first_outlier = first;
        first += notes_of(runs, place)->outliers;
    }
    return next;
}

bool ISA_NAME(make_short_runs)(const struct short_runs *request, double outlier_share)
{
    const struct short_runs runs = *request;
    const struct bounds bounds = bounds_of(request);
    struct outlier *next = runs.outliers;
    int64_t patience = min_int(runs.parts * runs.length / SHORT_RUN / 4, PATIENCE);
    for (int64_t part = 0, place = 0; part < runs.parts; part++) {
        for (int64_t end = place + runs.length, count; place < end; place += count * SHORT_RUN) {
            count = min_int((end - place) / SHORT_RUN, CHUNK_RUNS);
            next = make_chunk(&runs, bounds, place, count, runs.centres[part * runs.centre_stride], next);
            int64_t allowed = place / SHORT_RUN + count + patience;
            if ((double)(next - runs.outliers) > outlier_share * (double)allowed)
                return false;
        }
    }
    next->place = UINT32_MAX;
    return true;
}

// ---- The tile ----

typedef uint16_t wrapping_halves __attribute__((vector_size(VECTOR_BYTES)));

INLINE void add_to_total(int32_t *total, words x)
{
    store_words(total, (words)((unsigned_words)load_words(total) + (unsigned_words)x));
}

// A run's weights take the registers, so the totals are in L1. Unsigned inputs start their sums with what the
// centre's come to, negated.
INLINE uintptr_t multiply_panel(bool is_unsigned, int vectors, int64_t step,
                                const struct integer_block *block, const uint8_t *const *a, int64_t rows,
                                const char *b, int32_t *totals, uintptr_t ahead)
{
    int64_t notes_at = block->runs->notes_at, length = block->words * WORD_BYTES;
    uintptr_t ahead_step = (uintptr_t)block->ahead_step * RUN_WORDS;
    const words centre = (words)((bytes){0} + *block->runs->centres);
    for (int64_t segment = 0; segment < block->segments; segment++) {
        for (int64_t offset = block->offsets[segment], end = offset + length; offset < end;
             offset += SHORT_RUN, b += RUN_WORDS * step, ahead += ahead_step) {
            words weights[RUN_WORDS * INTEGER_VECTORS], starts[INTEGER_VECTORS] = {{0}};
            UNROLL
            for (uintptr_t line = 0; line < RUN_WORDS; line++)
                prefetch(ahead + line * LINE_BYTES);
            UNROLL
            for (int64_t i = 0; i < (int64_t)RUN_WORDS * vectors; i++) {
                weights[i] = load_words(b + i / vectors * step + i % vectors * VECTOR_BYTES) ^
                             (is_unsigned ? 0 : (int32_t)0x80808080);
                if (is_unsigned)
                    starts[i % vectors] = (words)((wrapping_halves)starts[i % vectors] -
                                                  (wrapping_halves)multiply_to_halves(centre, weights[i]));
            }
            for (int64_t row = 0; row < rows; row++) {
                const uint8_t *run = a[row] + offset;
                words sums[INTEGER_VECTORS];
                UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[v] = is_unsigned ? starts[v] : splat_word(run + notes_at);
                UNROLL
                for (int64_t word = 0; word < RUN_WORDS; word++) {
                    words x = splat_word(run + word * WORD_BYTES);
                    UNROLL
                    for (int v = 0; v < vectors; v++)
                        sums[v] = is_unsigned ? add_in_halves(sums[v], x, weights[word * vectors + v])
                                              : add_in_halves(sums[v], weights[word * vectors + v], x);
                }
                UNROLL
                for (int64_t v = 0; v < vectors; v++)
                    add_to_total(totals + row * BLOCK_COLUMNS + v * LANES, widen_sums(sums[v]));
            }
        }
    }
    return ahead;
}

// A lone row uses each weight once, so it fetches its own, and into L1. Its totals stay in registers.
INLINE words fetch_weights(const char *b, int64_t v)
{
    enum { DISTANCE = 4096 };
    if (v * VECTOR_BYTES % LINE_BYTES == 0)
        __builtin_prefetch(displaced(b, (uintptr_t)(DISTANCE + v * VECTOR_BYTES)));
    return load_words(b + v * VECTOR_BYTES);
}

INLINE void multiply_lone_row(int vectors, int64_t step, const struct integer_block *block, const uint8_t *a,
                              const char *b, int32_t *totals)
{
    unsigned_words held[INTEGER_VECTORS] = {{0}};
    for (int64_t segment = 0; segment < block->segments; segment++) {
        const uint8_t *run = a + block->offsets[segment];
        for (int64_t left = block->words; left > 0; left -= RUN_WORDS, run += SHORT_RUN) {
            words sums[INTEGER_VECTORS];
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] = splat_word(run + block->runs->notes_at);
            UNROLL
            for (int64_t word = 0; word < RUN_WORDS; word++, b += step) {
                words x = splat_word(run + word * WORD_BYTES);
                UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[v] = add_in_halves(sums[v], fetch_weights(b, v) ^ (int32_t)0x80808080, x);
            }
            UNROLL
            for (int v = 0; v < vectors; v++)
                held[v] += (unsigned_words)widen_sums(sums[v]);
        }
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        add_to_total(totals + v * LANES, (words)held[v]);
}

// For a lone row that cannot be short runs. The products of nibbles always fit.
INLINE void multiply_nibbles(int vectors, int64_t step, const struct integer_block *block, const char *b,
                             int32_t *totals)
{
    enum { WORDS_IN_16 = 8, HIGH_NIBBLES = 0x100010 };
    for (int64_t segment = 0; segment < block->segments; segment++) {
        const uint32_t *a = (const uint32_t *)(block->a[0] + block->offsets[segment]);
        for (int64_t left = block->words; left > 0; left -= WORDS_IN_16) {
            words low[INTEGER_VECTORS] = {{0}}, high[INTEGER_VECTORS] = {{0}};
            for (int64_t i = min_int(left, WORDS_IN_16); i > 0; i--, a += 2, b += step) {
                UNROLL
                for (int v = 0; v < vectors; v++) {
                    words weights = fetch_weights(b, v);
                    low[v] = add_in_halves(low[v], splat_word(a), weights);
                    high[v] = add_in_halves(high[v], splat_word(a + 1), weights);
                }
            }
            UNROLL
            for (int64_t v = 0; v < vectors; v++)
                add_to_total(totals + v * LANES,
                             add_pairs(DOT_WIDENED, widen_sums(low[v]), high[v], (words){0} + HIGH_NIBBLES));
        }
    }
}

// The sums of one row, before its runs are added. A block's last panel may be narrower than the others.
INLINE void start_row(int64_t width, const struct integer_block *block, int64_t row, int32_t *totals)
{
    enum { MOST_VECTORS = BLOCK_COLUMNS / LANES };
    const struct short_runs *runs = block->runs;
    words sums[MOST_VECTORS] = {{0}};
#define EACH_VECTOR \
    UNROLL \
    for (int64_t v = 0, column = 0; v < MOST_VECTORS; v++, column += LANES) \
        if (column < width)
    if (block->to.terms) {
        EACH_VECTOR sums[v] = load_words(block->to.terms->start + column);
    }
    for (int i = 0; i < block->correction_count; i++) {
        words factor = splat_word(block->corrections[i].rows + row);
        EACH_VECTOR sums[v] -= factor * load_words(block->corrections[i].columns + column);
    }
    for (int64_t segment = 0, depth = block->segments * block->words; runs && segment < block->segments;
         segment++) {
        int64_t first = block->a[row] + block->offsets[segment] - runs->bytes;
        const struct outlier *outlier = runs->outliers + notes_of(runs, first)->first_outlier;
        for (; outlier->place < first + block->words * WORD_BYTES; outlier++) {
            int64_t word = segment * block->words + (outlier->place - first) / WORD_BYTES;
            words magnitude = splat_word(&outlier->magnitude), signs = splat_word(&outlier->signs);
            EACH_VECTOR
            {
                int64_t panel = column - column % INTEGER_COLUMNS;
                int64_t at = panel * depth + word * min_int(width - panel, INTEGER_COLUMNS) + column - panel;
                words products = multiply_to_halves(magnitude, load_words(block->panels + at * WORD_BYTES));
                sums[v] = add_pairs(DOT_WIDENED, sums[v], products, signs);
            }
        }
    }
    EACH_VECTOR store_words(totals + column, sums[v]);
}

// Of so many vectors of a panel whose words lie `step` apart.
INLINE uintptr_t add_panel(int vectors, int64_t step, const struct integer_block *block, int64_t row,
                           int64_t rows, const char *panel, int32_t *totals, uintptr_t ahead)
{
    if (!block->runs)
        multiply_nibbles(vectors, step, block, panel, totals);
    else if (block->runs->is_unsigned)
        ahead = multiply_panel(true, vectors, step, block, block->a + row, rows, panel, totals, ahead);
    else if (rows == 1)
        multiply_lone_row(vectors, step, block, block->a[row], panel, totals);
    else
        ahead = multiply_panel(false, vectors, step, block, block->a + row, rows, panel, totals, ahead);
    return ahead;
}

// Up to BLOCK_COLUMNS of up to SHORT_ROWS.
INLINE uintptr_t multiply_strip(const struct integer_block *block, int64_t row, int64_t rows, int32_t *totals,
                                uintptr_t ahead)
{
    int64_t width = round_up(block->columns, LANES);
    for (int64_t i = 0; i < rows; i++) {
        if (width == BLOCK_COLUMNS)
            start_row(BLOCK_COLUMNS, block, row + i, totals + i * BLOCK_COLUMNS);
        else
            start_row(width, block, row + i, totals + i * BLOCK_COLUMNS);
    }
    for (int64_t column = 0; column < width; column += INTEGER_COLUMNS) {
        const char *panel = block->panels + column * block->segments * block->words * WORD_BYTES;
        int64_t left = width - column;
        if (left >= INTEGER_COLUMNS) {
            ahead = add_panel(INTEGER_VECTORS, (int64_t)INTEGER_COLUMNS * WORD_BYTES, block, row, rows, panel,
                              totals + column, ahead);
            continue;
        }
#pragma GCC unroll 1
        for (int64_t i = 0; i < left; i += LANES)
            ahead = add_panel(1, left * WORD_BYTES, block, row, rows, panel + i * WORD_BYTES,
                              totals + column + i, ahead);
    }
    return ahead;
}

// Only a row with no terms may have more than one block of columns.
uintptr_t ISA_NAME(multiply_short_runs)(const struct integer_block *block)
{
    _Alignas(LINE_BYTES) int32_t held[SHORT_ROWS * BLOCK_COLUMNS];
    uintptr_t ahead = block->ahead;
    struct integer_block part = *block;
    for (int64_t column = 0; column < block->columns; column += BLOCK_COLUMNS) {
        int32_t *totals = block->to.terms ? held : (int32_t *)block->to.output + column;
        part.columns = min_int(block->columns - column, BLOCK_COLUMNS);
        part.panels = block->panels + column * block->segments * block->words * WORD_BYTES;
        for (int i = 0; i < part.correction_count; i++)
            part.corrections[i].columns = block->corrections[i].columns + column;
        for (int64_t row = 0, rows, strips = divide_up(block->rows, SHORT_ROWS); strips > 0;
             strips--, row += rows) {
            rows = strips == 1 ? block->rows - row : divide_up(block->rows - row, strips);
            ahead = multiply_strip(&part, row, rows, totals, ahead);
            if (block->to.terms)
                ISA_NAME(finish_sums)(&block->to, totals, row, rows, 0, block->columns);
        }
    }
    return ahead;
}

#endif
