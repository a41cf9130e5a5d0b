// A few rows times a matrix that is not worth packing. B is taken a piece at a time: each strip of rows goes
// over the piece in L1, and meanwhile fetches its share of a later one.
#include "kernels/tuned/isa/inner.h"

enum {
    PIECE_LINES = 16, // rows or columns of B, whichever lie along memory
    LINES_AHEAD = 3 * PIECE_LINES,
    STRIP_ROWS = 3, // by STRIP_VECTORS, which with their operands fill 16 registers
    STRIP_VECTORS = 4,
    PARTS = LANES / STRIP_VECTORS, // of a vector of columns
};

struct piece {
    const float *b;
    int64_t lines, stride, length;
    const char *source;    // where it lies in B
    int64_t source_stride; // in bytes
};

// From a line on. Halves are widened into the buffer.
INLINE struct piece read_piece(const struct thin_block *block, int64_t line, int64_t lines, int64_t stride,
                               int64_t length, float *buffer)
{
    int64_t bytes = stride * (int64_t)float_bytes(block->halves);
    const char *source = (const char *)block->b + line * bytes;
    if (!block->halves)
        return (struct piece){(const float *)source, lines, stride, length, source, bytes};
    ISA_NAME(widen_rows)(block->halves, buffer, source, stride, lines, length);
    return (struct piece){buffer, lines, length, length, source, bytes};
}

// The processor's own prefetching takes over along a long line.
INLINE void fetch_share(const struct thin_block *block, int64_t row, struct piece piece)
{
    int64_t bytes = min_int(piece.length, THIN_COLUMNS) * (int64_t)float_bytes(block->halves);
    int64_t strips = divide_up(block->rows, STRIP_ROWS);
    for (int64_t line = row / STRIP_ROWS; line < piece.lines; line += strips) {
        uintptr_t start = (uintptr_t)piece.source + (uintptr_t)((LINES_AHEAD + line) * piece.source_stride);
        for (int64_t offset = 0; offset < bytes; offset += LINE_BYTES)
            prefetch(start + offset);
    }
}

// ---- B's rows lie along memory ----

typedef vector row_totals[THIN_COLUMNS / LANES];

// Adds scaled rows of B to `vectors` vectors of totals from `column` on; the last holds `last` columns.
INLINE void add_rows(int rows, int vectors, int64_t last, const float *a, int64_t a_stride,
                     struct piece piece, int64_t column, row_totals *totals)
{
    vector sums[STRIP_ROWS][STRIP_VECTORS];
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = totals[i / vectors][column / LANES + i % vectors];
    for (int64_t k = 0; k < piece.lines; k++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            vector x = vector_load_up_to(piece.b + k * piece.stride + column + v * LANES, last);
            UNROLL
            for (int row = 0; row < rows; row++)
                sums[row][v] = vector_accumulate(sums[row][v], vector_splat(a[row * a_stride + k]), x);
        }
    }
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        totals[i / vectors][column / LANES + i % vectors] = sums[i / vectors][i % vectors];
}

INLINE void add_piece(int rows, const float *a, int64_t a_stride, struct piece piece, row_totals *totals)
{
    enum { WIDTH = STRIP_VECTORS * LANES };
    int64_t column = 0;
    for (; column + WIDTH <= piece.length; column += WIDTH)
        add_rows(rows, STRIP_VECTORS, LANES, a, a_stride, piece, column, totals);
    for (; column < piece.length; column += LANES)
        add_rows(rows, 1, piece.length - column, a, a_stride, piece, column, totals);
}

static void multiply_by_rows(const struct thin_block *block, float *buffer)
{
    row_totals totals[THIN_ROWS];
    int64_t columns = block->columns, stride = block->b_row_stride;
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t column = 0; column < columns; column += LANES)
            totals[row][column / LANES] = load_bias(&block->results, column, columns - column);
    for (int64_t k = 0; k < block->depth; k += PIECE_LINES) {
        struct piece piece =
            read_piece(block, k, min_int(PIECE_LINES, block->depth - k), stride, columns, buffer);
        for (int64_t row = 0; row < block->rows; row += STRIP_ROWS) {
            fetch_share(block, row, piece);
            UNROLL
            for (int rows = 1; rows <= STRIP_ROWS; rows++)
                if (rows == min_int(block->rows - row, STRIP_ROWS))
                    add_piece(rows, block->a + row * block->a_stride + k, block->a_stride, piece,
                              totals + row);
        }
    }
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t column = 0; column < columns; column += LANES)
            store_result(&block->results, row, column, totals[row][column / LANES], columns - column);
}

// ---- B's columns lie along memory ----

INLINE void add_dots(int rows, vector sums[][STRIP_VECTORS], const float *a, int64_t a_stride,
                     const float *const *columns, int64_t k, int64_t count)
{
    vector x[STRIP_ROWS];
    UNROLL
    for (int row = 0; row < rows; row++)
        x[row] = vector_load_up_to(a + row * a_stride + k, count);
    UNROLL
    for (int v = 0; v < STRIP_VECTORS; v++) {
        vector y = vector_load_up_to(columns[v] + k, count);
        UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] = vector_accumulate(sums[row][v], x[row], y);
    }
}

// Each of 1, 2 or 4 vectors becomes that share of the result's lanes, which add up to what its own did.
INLINE vector fold_sums(const vector *sums, int count)
{
    vector first = count > 1 ? vector_add_pairs(sums[0], sums[1]) : sums[0];
    return count > 2 ? vector_add_pairs(first, vector_add_pairs(sums[2], sums[3])) : first;
}

// With up to a vector of columns, so that their sums are added across the lanes together.
INLINE void dot_piece(int rows, const struct thin_block *block, int64_t row, int64_t column,
                      struct piece piece)
{
    const float *a = block->a + row * block->a_stride;
    vector parts[STRIP_ROWS][PARTS];
    for (int64_t part = 0; part < PARTS; part++) {
        const float *columns[STRIP_VECTORS];
        vector sums[STRIP_ROWS][STRIP_VECTORS];
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            columns[v] = piece.b + min_int(part * STRIP_VECTORS + v, piece.lines - 1) * piece.stride;
            UNROLL
            for (int i = 0; i < rows; i++)
                sums[i][v] = vector_splat(0);
        }
        int64_t k = 0, depth = part * STRIP_VECTORS < piece.lines ? piece.length : 0;
        for (; k + LANES <= depth; k += LANES)
            add_dots(rows, sums, a, block->a_stride, columns, k, LANES);
        if (k < depth)
            add_dots(rows, sums, a, block->a_stride, columns, k, depth - k);
        UNROLL
        for (int i = 0; i < rows; i++)
            parts[i][part] = fold_sums(sums[i], STRIP_VECTORS);
    }
    vector bias = load_bias(&block->results, column, piece.lines);
    for (int i = 0; i < rows; i++)
        store_result(&block->results, row + i, column, fold_sums(parts[i], PARTS) + bias, piece.lines);
}

static void multiply_by_columns(const struct thin_block *block, float *buffer)
{
    for (int64_t column = 0; column < block->columns; column += LANES) {
        struct piece piece = read_piece(block, column, min_int(LANES, block->columns - column),
                                        block->b_column_stride, block->depth, buffer);
        for (int64_t row = 0; row < block->rows; row += STRIP_ROWS) {
            fetch_share(block, row, piece);
            UNROLL
            for (int rows = 1; rows <= STRIP_ROWS; rows++)
                if (rows == min_int(block->rows - row, STRIP_ROWS))
                    dot_piece(rows, block, row, column, piece);
        }
    }
}

void ISA_NAME(multiply_thin)(const struct thin_block *block)
{
    _Alignas(LINE_BYTES) float buffer[PIECE_LINES * THIN_COLUMNS];
    if (block->b_row_stride == 1)
        multiply_by_columns(block, buffer);
    else
        multiply_by_rows(block, buffer);
}
