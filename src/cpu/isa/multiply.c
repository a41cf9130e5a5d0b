// The GEMM's register tile, and its walk over a block.
#include <math.h>

#include "cpu/isa/inner.h"

enum {
    LINE_BYTES = 64,
    FLOAT_BYTES = sizeof(float),
    STEP_BYTES = TILE_COLUMNS * sizeof(float),
    // A lone vector of columns has too few sums for its loads, so it joins the last panel in a lower tile.
    WIDE_ROWS = TILE_ROWS * TILE_VECTORS / (TILE_VECTORS + 1),
    // One row waits for memory, which is faster with several panels to fetch at once.
    ROW_VECTORS = 8,
};

// The steps of depth in one turn of the inner loop, and from one prefetch to the next. On a core that runs a
// second thread, the tile is bound by its count of instructions, so strips that are many take the long pace.
struct pace {
    int steps, prefetch_steps;
};
#define SHORT_PACE ((struct pace){4, 2})
#define LONG_PACE ((struct pace){8, 8})

// Left to itself, the compiler advances a pointer for each row of A, and keeps other values on the stack.
#if defined(__AVX2__)
#define HOLD_IN_REGISTERS(first, second) __asm__("" : "+r"(first), "+r"(second))
#else
#define HOLD_IN_REGISTERS(first, second) (void)0
#endif

// A tile's rows across all the columns of a block.
struct strip {
    int64_t row;
    uintptr_t ahead;    // its share of the next block's first panel
    int64_t ahead_step; // bytes for each two steps of depth
    bool clamps;
};

typedef vector tile_sums[TILE_ROWS][ROW_VECTORS];

// `offset` counts bytes along the rows of A.
INLINE void add_step(int rows, int vectors, tile_sums sums, const char *const *a, int64_t offset,
                     const float *b, int64_t panel_stride)
{
    vector weights[ROW_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        weights[v] = vector_load(b + v / TILE_VECTORS * panel_stride + v % TILE_VECTORS * LANES);
        if (rows == 1) // at once, since there are not registers for all the weights
            sums[0][v] =
                vector_accumulate(sums[0][v], vector_splat(*(const float *)(a[0] + offset)), weights[v]);
    }
    UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
        if (row >= rows || rows == 1) // as the loop's bound, this makes Clang keep sums in memory
            continue;
        vector x = vector_splat(*(const float *)(a[row] + offset));
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = vector_accumulate(sums[row][v], x, weights[v]);
    }
}

INLINE void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr): may pass the end
}

INLINE void add_products(struct pace pace, int rows, int vectors, tile_sums sums, const struct block *block,
                         const struct strip *strip, int64_t panel)
{
    const float *b = block->b + panel * block->panel_stride;
    uintptr_t ahead = strip->ahead + panel * block->panel_stride * sizeof(float);
    int64_t ahead_step = strip->ahead_step * (pace.prefetch_steps / 2);
    int64_t rest = block->depth & (pace.steps - 1), in_turns = block->depth - rest;
    const float *const *pointers = block->a + strip->row;
    for (int64_t segment = block->segments; segment > 0; segment--, pointers += block->rows) {
        const char *a[TILE_ROWS]; // where the whole turns end, so that the offset rises to 0
        UNROLL
        for (int row = 0; row < rows; row++)
            a[row] = (const char *)(pointers[row] + in_turns);
        for (int64_t offset = -in_turns * FLOAT_BYTES; offset != 0;
             offset += (int64_t)pace.steps * FLOAT_BYTES) {
            HOLD_IN_REGISTERS(offset, ahead_step);
            UNROLL
            for (int64_t step = 0; step < pace.steps; step++, b += TILE_COLUMNS) {
                if (step % pace.prefetch_steps == 0) {
                    prefetch(ahead);
                    ahead += ahead_step;
                }
                add_step(rows, vectors, sums, a, offset + step * FLOAT_BYTES, b, block->panel_stride);
            }
        }
        for (int64_t k = 0; k < rest; k++, b += TILE_COLUMNS)
            add_step(rows, vectors, sums, a, k * FLOAT_BYTES, b, block->panel_stride);
    }
}

// The last vector holds `last` columns.
INLINE void store_tile(int rows, int vectors, int64_t last, tile_sums sums, const struct results *results,
                       const struct strip *strip, int64_t column)
{
    if (results->addend) {
        const float *addend = results->addend + strip->row * results->addend_stride + column;
        UNROLL
        for (int row = 0; row < rows; row++, addend += results->addend_stride) {
            UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[row][v] += vector_load_up_to(addend + v * LANES, v == vectors - 1 ? last : LANES);
        }
    }
    if (strip->clamps) {
        vector low = vector_splat(results->low), high = vector_splat(results->high);
        UNROLL
        for (int row = 0; row < rows; row++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] = vector_clamp(sums[row][v], low, high);
        }
    }
    int64_t stride = results->c_stride;
    float *c = results->c + strip->row * stride + column;
    UNROLL
    for (int row = 0; row < rows; row++, c += stride) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            vector_store_up_to(c + v * LANES, sums[row][v], v == vectors - 1 ? last : LANES);
    }
}

// They arrive while the sums are taken.
INLINE void prefetch_rows(int rows, const float *matrix, int64_t stride, int64_t first_row, int64_t column)
{
    matrix += first_row * stride + column;
    UNROLL
    for (int64_t row = 0; row < rows; row++)
        __builtin_prefetch(matrix + row * stride);
}

INLINE void multiply_tile(struct pace pace, int rows, int vectors, int64_t last, const struct block *block,
                          const struct strip *strip, int64_t panel)
{
    int64_t column = panel * TILE_COLUMNS;
    tile_sums sums;
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        vector bias = load_bias(&block->results, column + v * LANES, v == vectors - 1 ? last : LANES);
        UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] = bias;
    }
    prefetch_rows(rows, block->results.c, block->results.c_stride, strip->row, column);
    if (block->results.addend)
        prefetch_rows(rows, block->results.addend, block->results.addend_stride, strip->row, column);
    add_products(pace, rows, vectors, sums, block, strip, panel);
    store_tile(rows, vectors, last, sums, &block->results, strip, column);
}

INLINE void multiply_whole_panels(struct pace pace, int rows, const struct block *block,
                                  const struct strip *strip)
{
    enum { ROW_PANELS = ROW_VECTORS / TILE_VECTORS };
    int64_t panel = 0;
    for (; rows == 1 && panel + ROW_PANELS <= block->columns / TILE_COLUMNS; panel += ROW_PANELS)
        multiply_tile(pace, 1, ROW_VECTORS, LANES, block, strip, panel);
    for (; panel < block->columns / TILE_COLUMNS; panel++)
        multiply_tile(pace, rows, TILE_VECTORS, LANES, block, strip, panel);
}

INLINE void multiply_last_panel(int rows, const struct block *block, const struct strip *strip)
{
    int64_t panel = block->columns / TILE_COLUMNS, columns = block->columns % TILE_COLUMNS;
    UNROLL
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++)
        if (divide_up(columns, LANES) == vectors)
            multiply_tile(SHORT_PACE, rows, vectors, columns - (int64_t)(vectors - 1) * LANES, block, strip,
                          panel);
}

// A function for each height keeps the register allocator's problem small. test_spills.c finds them by name.
#define DEFINE_STRIPS(rows) \
    static void ISA_NAME(whole_panels_##rows)(const struct block *block, const struct strip *strip) \
    { \
        multiply_whole_panels(SHORT_PACE, rows, block, strip); \
    } \
    static void last_panel_##rows(const struct block *block, const struct strip *strip) \
    { \
        multiply_last_panel(rows, block, strip); \
    }

DEFINE_STRIPS(1)
DEFINE_STRIPS(2)
DEFINE_STRIPS(3)
DEFINE_STRIPS(4)
DEFINE_STRIPS(5)
DEFINE_STRIPS(6)

static void ISA_NAME(long_panels_5)(const struct block *block, const struct strip *strip)
{
    multiply_whole_panels(LONG_PACE, 5, block, strip);
}

static void ISA_NAME(long_panels_6)(const struct block *block, const struct strip *strip)
{
    multiply_whole_panels(LONG_PACE, 6, block, strip);
}

static const struct {
    void (*whole_panels)(const struct block *block, const struct strip *strip);
    void (*last_panel)(const struct block *block, const struct strip *strip);
    void (*long_panels)(const struct block *block, const struct strip *strip); // many strips are never lower
} strips[] = {
    {ISA_NAME(whole_panels_1), last_panel_1, NULL},
    {ISA_NAME(whole_panels_2), last_panel_2, NULL},
    {ISA_NAME(whole_panels_3), last_panel_3, NULL},
    {ISA_NAME(whole_panels_4), last_panel_4, NULL},
    {ISA_NAME(whole_panels_5), last_panel_5, ISA_NAME(long_panels_5)},
    {ISA_NAME(whole_panels_6), last_panel_6, ISA_NAME(long_panels_6)},
};
_Static_assert(sizeof strips / sizeof strips[0] == TILE_ROWS, "a strip for each height");

static __attribute__((noinline)) void wide_tile(const struct block *block, const struct strip *strip)
{
    int64_t panel = block->columns / TILE_COLUMNS - 1, last = block->columns % TILE_COLUMNS;
    if (last == LANES)
        multiply_tile(SHORT_PACE, WIDE_ROWS, TILE_VECTORS + 1, LANES, block, strip, panel);
    else
        multiply_tile(SHORT_PACE, WIDE_ROWS, TILE_VECTORS + 1, last, block, strip, panel);
}

// The strips share the next block of B evenly, so that it arrives at a steady rate. A lone strip waits for
// memory anyway, and does better with the processor's own prefetching.
static struct strip first_strip(const struct block *block, int64_t row, int count)
{
    return (struct strip){
        .row = row,
        .ahead = (uintptr_t)(count > 1 ? block->next_b : block->b),
        .ahead_step = (2 * STEP_BYTES + count - 1) / count,
        .clamps = block->results.low != -INFINITY || block->results.high != INFINITY,
    };
}

static void next_strip(const struct block *block, struct strip *strip, int rows)
{
    strip->row += rows;
    strip->ahead += strip->ahead_step * (block->segments * block->depth / 2);
}

// Rows are shared evenly, since a low tile has too few sums to hide the FMA's latency: 49 = 4 x 6 + 5 x 5.
static void multiply_rows(const struct block *block, int64_t begin, int64_t end)
{
    int count = (int)divide_up(end - begin, TILE_ROWS);
    int height = (int)(end - begin) / count, taller = (int)(end - begin) % count;
    struct strip strip = first_strip(block, begin, count);
    // A strip's share of the next block must be at most a line for each prefetch.
    bool is_long = strips[height - 1].long_panels && block->depth % LONG_PACE.steps < SHORT_PACE.steps &&
                   strip.ahead_step * (LONG_PACE.prefetch_steps / 2) <= LINE_BYTES;
    for (int index = 0; index < count; index++) {
        int rows = height + (index < taller);
        (is_long ? strips[rows - 1].long_panels : strips[rows - 1].whole_panels)(block, &strip);
        if (block->columns % TILE_COLUMNS != 0)
            strips[rows - 1].last_panel(block, &strip);
        next_strip(block, &strip, rows);
    }
}

void ISA_NAME(multiply)(const struct block *block)
{
    int64_t last = block->columns % TILE_COLUMNS, wide = block->rows / WIDE_ROWS;
    if (block->columns < TILE_COLUMNS || last == 0 || last > LANES || wide == 0) {
        multiply_rows(block, 0, block->rows);
        return;
    }
    struct block before = *block;
    before.columns -= TILE_COLUMNS + last;
    if (before.columns > 0)
        multiply_rows(&before, 0, wide * WIDE_ROWS);
    struct strip strip = first_strip(block, 0, (int)wide);
    for (int64_t index = 0; index < wide; index++, next_strip(block, &strip, WIDE_ROWS))
        wide_tile(block, &strip);
    if (strip.row < block->rows)
        multiply_rows(block, strip.row, block->rows);
}
