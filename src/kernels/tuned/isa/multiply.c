// The GEMM's register tile, and its walk over a block.
//
// With a depth of 16 a tile is 350 instructions, so those around it count, all the more on a shared core.
#include <math.h>

#include "kernels/tuned/isa/inner.h"

enum {
    SLOWER = 4, // the long pace's prefetches, than the short one's
    FLOAT_BYTES = sizeof(float),
    STEP_BYTES = TILE_COLUMNS * sizeof(float),
    // A lone vector of columns has too few sums for its loads, so it joins the last panel in a lower tile.
    WIDE_ROWS = TILE_ROWS * TILE_VECTORS / (TILE_VECTORS + 1),
    HAS_WIDE_TILE = TILE_VECTORS != 3, // 3 x 4 would need 17 registers
    // One row waits for memory, which is faster with several panels to fetch at once.
    ROW_VECTORS = TILE_VECTORS == 3 ? 12 : 8,
};

// The steps of depth in one turn of the inner loop, and from one prefetch to the next, and the lines that one
// fetches. Strips with little to prefetch take the long pace.
struct pace {
    int steps, prefetch_steps, lines;
};
#define SHORT_PACE \
    ((struct pace){LANES < 16 ? 4 : 2, 2, STEP_BYTES > LINE_BYTES * 3 / 2 ? STEP_BYTES / LINE_BYTES : 1})
#define NARROW_PACE ((struct pace){SHORT_PACE.steps, SHORT_PACE.steps, 1}) // its loads leave room for no more
#define NO_PACE ((struct pace){0, 1, 0}) // for a rare tile, whose steps are long enough as they are
#define LONG_PACE ((struct pace){8, 2 * SLOWER, 1})

// A tile's rows across all the columns of a block.
struct strip {
    struct block block;                           // from the strip's first row on, but for the count of rows
    int64_t bytes, unrolled_bytes;                // of a segment of a row: all, and those in whole turns
    uintptr_t ahead;                              // what its first panel prefetches
    int64_t ahead_step, ahead_panel, ahead_share; // bytes to the next prefetch, panel and strip
    bool has_low, has_high;
};

typedef vector tile_sums[TILE_ROWS][ROW_VECTORS];

// One offset in bytes serves all the rows.
INLINE vector splat_at(const float *row, int64_t offset)
{
    return vector_splat(*(const float *)((const char *)row + offset));
}

INLINE void add_step(int rows, int vectors, tile_sums sums, const float *const *a, int64_t offset,
                     const float *b, int64_t panel_stride)
{
    vector weights[ROW_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        weights[v] = vector_load(b + v / TILE_VECTORS * panel_stride + v % TILE_VECTORS * LANES);
        if (rows == 1) // at once, since there are not registers for all the weights
            sums[0][v] = vector_accumulate(sums[0][v], splat_at(a[0], offset), weights[v]);
    }
    UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
        if (row >= rows || rows == 1) // as the loop's bound, this makes Clang keep sums in memory
            continue;
        vector x = splat_at(a[row], offset);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = vector_accumulate(sums[row][v], x, weights[v]);
    }
}

INLINE void add_products(struct pace pace, int rows, int vectors, tile_sums sums, const struct strip *strip,
                         int64_t panel)
{
    const struct block *block = &strip->block;
    const float *b = block->b + panel * block->panel_stride;
    uintptr_t ahead = strip->ahead + panel * strip->ahead_panel;
    int64_t panel_stride = block->panel_stride;
    const float *const *pointers = block->a;
    for (int64_t segment = block->segments; segment > 0; segment--, pointers += block->rows) {
        const float *a[TILE_ROWS];
        UNROLL
        for (int row = 0; row < rows; row++)
            a[row] = pointers[row];
        int64_t offset = 0;
        for (; pace.steps > 0 && offset < strip->unrolled_bytes;
             offset += (int64_t)pace.steps * FLOAT_BYTES) {
            OPAQUE(offset);
            OPAQUE(b);
            RELOAD();
            UNROLL
            for (int64_t step = 0; step < pace.steps; step++, b += TILE_COLUMNS) {
                if (step % pace.prefetch_steps == 0) {
                    UNROLL
                    for (int line = 0; line < pace.lines; line++)
                        prefetch(ahead + (uintptr_t)line * LINE_BYTES);
                    ahead += strip->ahead_step;
                    OPAQUE(ahead);
                }
                add_step(rows, vectors, sums, a, offset + step * FLOAT_BYTES, b, panel_stride);
            }
        }
        for (; __builtin_expect(offset < strip->bytes, 0); offset += FLOAT_BYTES, b += TILE_COLUMNS) {
            OPAQUE(offset);
            add_step(rows, vectors, sums, a, offset, b, panel_stride);
        }
    }
}

INLINE void bound_tile(int rows, int vectors, tile_sums sums, bool is_low, float bound)
{
    vector bounds = vector_splat(bound);
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = is_low ? vector_max(bounds, sums[row][v]) : vector_min(bounds, sums[row][v]);
    }
}

// The last vector holds `last` columns.
INLINE void store_tile(int rows, int vectors, int64_t last, tile_sums sums, const struct strip *strip,
                       int64_t column)
{
    const struct results *results = &strip->block.results;
    if (results->addend) {
        struct walk walk = walk_from(results->addend + column, results->addend_stride);
        UNROLL
        for (int row = 0; row < rows; row++) {
            const float *addend = walk_to(&walk, row);
            UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[row][v] += vector_load_up_to(addend + v * LANES, v == vectors - 1 ? last : LANES);
        }
    }
    if (strip->has_low)
        bound_tile(rows, vectors, sums, true, results->low);
    if (strip->has_high)
        bound_tile(rows, vectors, sums, false, results->high);
    struct walk walk = walk_from(results->c + column, results->c_stride);
    UNROLL
    for (int row = 0; row < rows; row++) {
        float *c = walk_to(&walk, row);
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            vector_store_up_to(c + v * LANES, sums[row][v], v == vectors - 1 ? last : LANES);
    }
}

// The same bits in much less code, for tiles that few products end with.
static __attribute__((noinline)) void store_slowly(int rows, tile_sums sums, const struct strip *strip,
                                                   int64_t column)
{
    for (int row = 0; row < rows; row++)
        for (int64_t v = 0, at = column; at < strip->block.columns; v++, at += LANES)
            store_result(&strip->block.results, row, at, sums[row][v], strip->block.columns - at);
}

// They arrive while the sums are taken.
INLINE void prefetch_rows(int rows, const float *first, int64_t stride)
{
    struct walk walk = walk_from(first, stride);
    UNROLL
    for (int row = 0; row < rows; row++) {
        const float *start = walk_to(&walk, row);
        __builtin_prefetch(start);
        if (TILE_VECTORS == 3) // it always lies on two lines
            __builtin_prefetch((const char *)start + LINE_BYTES);
    }
}

INLINE void multiply_tile(struct pace pace, int rows, int vectors, int64_t last, bool is_rare,
                          const struct strip *strip, int64_t column)
{
    RELOAD();
    const struct results *results = &strip->block.results;
    tile_sums sums;
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        vector bias = load_bias(results, column + v * LANES, v == vectors - 1 ? last : LANES);
        UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] = bias;
    }
    prefetch_rows(rows, results->c + column, results->c_stride);
    if (results->addend)
        prefetch_rows(rows, results->addend + column, results->addend_stride);
    add_products(pace, rows, vectors, sums, strip, (int64_t)((uint64_t)column / TILE_COLUMNS));
    RELOAD();
    if (!is_rare) {
        store_tile(rows, vectors, last, sums, strip, column);
        return;
    }
    tile_sums copy;
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            copy[row][v] = sums[row][v];
    }
    store_slowly(rows, copy, strip, column);
}

INLINE void finish_strip(int rows, struct strip *strip)
{
    struct results *results = &strip->block.results;
    finish_rows(results, rows, strip->block.columns);
    results->c += rows * results->c_stride;
    if (results->addend)
        results->addend += rows * results->addend_stride;
    strip->block.a += rows;
    strip->ahead += strip->ahead_share;
}

typedef void last_panel(const struct strip *strip, int64_t column);

INLINE void multiply_strips(struct pace pace, int rows, last_panel *multiply_last, struct strip *strip,
                            int64_t count)
{
    enum { ROW_COLUMNS = ROW_VECTORS * LANES };
    for (; count > 0; count--) {
        int64_t column = 0;
        for (; rows == 1 && column + ROW_COLUMNS <= strip->block.columns; column += ROW_COLUMNS)
            multiply_tile(pace, 1, ROW_VECTORS, LANES, false, strip, column);
        for (; column + TILE_COLUMNS <= strip->block.columns; column += TILE_COLUMNS) {
            OPAQUE(column);
            multiply_tile(pace, rows, TILE_VECTORS, LANES, false, strip, column);
        }
        if (column < strip->block.columns)
            multiply_last(strip, column);
        finish_strip(rows, strip);
    }
}

INLINE void multiply_last_panel(int rows, const struct strip *strip, int64_t column)
{
    int64_t columns = strip->block.columns - column;
    UNROLL
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++)
        if (divide_up(columns, LANES) == vectors)
            multiply_tile(vectors * LANES < 64 ? NARROW_PACE : NO_PACE, rows, vectors,
                          columns - (int64_t)(vectors - 1) * LANES, rows < TILE_ROWS - 1, strip, column);
}

// A function for each height keeps the register allocator's problem small. test_spills.c finds them by name.
#define DEFINE_STRIPS(rows) \
    static __attribute__((noinline)) void last_panel_##rows(const struct strip *strip, int64_t column) \
    { \
        multiply_last_panel(rows, strip, column); \
    } \
    static void ISA_NAME(whole_panels_##rows)(struct strip * strip, int64_t count) \
    { \
        multiply_strips(SHORT_PACE, rows, last_panel_##rows, strip, count); \
    }

#define DEFINE_LONG_STRIPS(rows) \
    static void ISA_NAME(long_panels_##rows)(struct strip * strip, int64_t count) \
    { \
        multiply_strips(LONG_PACE, rows, last_panel_##rows, strip, count); \
    }

DEFINE_STRIPS(1)
DEFINE_STRIPS(2)
DEFINE_STRIPS(3)
DEFINE_STRIPS(4)
#ifdef BROAD_TILE
DEFINE_LONG_STRIPS(3)
DEFINE_LONG_STRIPS(4)
#else
DEFINE_STRIPS(5)
DEFINE_STRIPS(6)
DEFINE_LONG_STRIPS(5)
DEFINE_LONG_STRIPS(6)
#endif

// Short, then long. Many strips have only the two greatest heights.
static void (*const strips[][2])(struct strip *strip, int64_t count) = {
    {ISA_NAME(whole_panels_1), NULL},
    {ISA_NAME(whole_panels_2), NULL},
#ifdef BROAD_TILE
    {ISA_NAME(whole_panels_3), ISA_NAME(long_panels_3)},
    {ISA_NAME(whole_panels_4), ISA_NAME(long_panels_4)},
#else
    {ISA_NAME(whole_panels_3), NULL},
    {ISA_NAME(whole_panels_4), NULL},
    {ISA_NAME(whole_panels_5), ISA_NAME(long_panels_5)},
    {ISA_NAME(whole_panels_6), ISA_NAME(long_panels_6)},
#endif
};
_Static_assert(sizeof strips / sizeof strips[0] == TILE_ROWS, "a strip for each height");

static __attribute__((noinline)) void wide_tiles(struct strip *strip, int64_t count)
{
    int64_t last = strip->block.columns % TILE_COLUMNS, column = strip->block.columns - last - TILE_COLUMNS;
    for (; count > 0; count--) {
        if (last == LANES)
            multiply_tile(SHORT_PACE, WIDE_ROWS, TILE_VECTORS + 1, LANES, false, strip, column);
        else
            multiply_tile(SHORT_PACE, WIDE_ROWS, TILE_VECTORS + 1, last, false, strip, column);
        finish_strip(WIDE_ROWS, strip);
    }
}

// The strips share the next block of B evenly, so that it arrives at a steady rate. A lone strip waits for
// memory anyway, and does better with the processor's own prefetching, unless its block was widened.
static void aim_at_next_block(struct strip *strip, int count)
{
    const struct block *block = &strip->block;
    strip->ahead = (uintptr_t)(count > 1 || block->half_stride ? block->next_b : block->b);
    strip->ahead_step = ((block->half_stride ? 1 : 2) * STEP_BYTES + count - 1) / count;
    strip->ahead_panel = (block->half_stride ?: block->panel_stride) * FLOAT_BYTES;
    strip->ahead_share = strip->ahead_step * (block->segments * block->depth / 2);
}

// The processor's own prefetching loses track of several rows in one page.
static void aim_at_next_rows(struct strip *strip, int rows)
{
    int panels = (int)max_int(strip->block.columns / TILE_COLUMNS, 1);
    strip->ahead_share = rows * strip->bytes;
    strip->ahead = (uintptr_t)strip->block.a[0] + strip->ahead_share;
    strip->ahead_step = (2 * rows * FLOAT_BYTES + panels - 1) / panels;
    strip->ahead_panel = strip->ahead_step * strip->block.depth / 2;
}

static struct strip first_strip(const struct block *block, int64_t row, int count, int rows)
{
    struct strip strip = {
        .block = *block,
        .bytes = block->depth * FLOAT_BYTES,
        .unrolled_bytes = (block->depth & -SHORT_PACE.steps) * FLOAT_BYTES,
        .has_low = block->results.low != -INFINITY,
        .has_high = block->results.high != INFINITY,
    };
    strip.block.a += row;
    strip.block.results = results_at(block->results, row, 0);
    if (block->next_b == block->b && block->segments == 1 && count > 1 &&
        (uintptr_t)strip.block.a[1] - (uintptr_t)strip.block.a[0] == (uintptr_t)strip.bytes)
        aim_at_next_rows(&strip, rows);
    else
        aim_at_next_block(&strip, count);
    return strip;
}

// Rows are shared evenly, since a low tile has too few sums to hide the FMA's latency: 49 = 4 x 6 + 5 x 5.
static void multiply_rows(const struct block *block, int64_t begin, int64_t end)
{
    int count = (int)divide_up(end - begin, TILE_ROWS);
    int height = (int)(end - begin) / count, taller = (int)(end - begin) % count;
    struct strip strip = first_strip(block, begin, count, height + (taller > 0));
    // A prefetch must not skip a line.
    bool is_long = strips[height - 1][1] && block->depth % LONG_PACE.steps < SHORT_PACE.steps &&
                   strip.ahead_step * SLOWER <= LINE_BYTES;
    strip.ahead_step *= is_long ? SLOWER : 1;
    if (taller > 0)
        strips[height][is_long](&strip, taller);
    strips[height - 1][is_long](&strip, count - taller);
}

void ISA_NAME(multiply)(const struct block *block)
{
    int64_t last = block->columns % TILE_COLUMNS, wide = block->rows / WIDE_ROWS;
    if (wide > 0 && block->rows % WIDE_ROWS != 0 && block->rows % WIDE_ROWS + WIDE_ROWS <= TILE_ROWS)
        wide--; // a tall strip for the rest costs less than a wide one and a low one
    if (!HAS_WIDE_TILE || block->columns < TILE_COLUMNS || last == 0 || last > LANES || wide == 0) {
        multiply_rows(block, 0, block->rows);
        return;
    }
    struct block before = *block;
    before.columns -= TILE_COLUMNS + last;
    before.results.silu = false;
    if (before.columns > 0)
        multiply_rows(&before, 0, wide * WIDE_ROWS);
    struct strip strip = first_strip(block, 0, (int)wide, WIDE_ROWS);
    wide_tiles(&strip, wide);
    if (wide * WIDE_ROWS < block->rows)
        multiply_rows(block, wide * WIDE_ROWS, block->rows);
}
