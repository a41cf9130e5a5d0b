// A few rows times a matrix that is not worth packing. B is taken a piece at a time: each strip of rows goes
// over the piece in L1, and meanwhile fetches its share of a later one.
#include "kernels/tuned/isa/inner.h"

enum {
    PIECE_LINES = 16,      // rows or columns of B, whichever lie along memory
    BYTES_AHEAD = 6 << 10, // or a piece, if that is more. 4 to 8 KiB were alike on Zen 5; 16 lost 6%
    STRIP_ROWS = 3,        // by STRIP_VECTORS, which with their operands fill 16 registers
    STRIP_VECTORS = 4,
    PARTS = LANES / STRIP_VECTORS, // of a vector of columns
};

struct piece {
    const float *b;
    int64_t lines, stride, length;
    uintptr_t ahead;                   // the later piece
    int64_t line_bytes, element_bytes; // there
    unsigned fetched;                  // a bit for each of its lines that the present strip fetches
};

// From a line on. Halves are widened into the buffer.
INLINE struct piece read_piece(const struct thin_block *block, int64_t line, int64_t lines, int64_t stride,
                               int64_t length, float *buffer)
{
    int64_t bytes = (int64_t)float_bytes(block->halves);
    int64_t lines_ahead = max_int(BYTES_AHEAD / (int)min_int(length * bytes, BYTES_AHEAD), PIECE_LINES);
    const char *source = (const char *)block->b + line * stride * bytes;
    struct piece piece = {(const float *)source,
                          lines,
                          stride,
                          length,
                          (uintptr_t)source + (uintptr_t)(lines_ahead * stride * bytes),
                          stride * bytes,
                          bytes,
                          0};
    if (block->halves) {
        ISA_NAME(widen_rows)(block->halves, buffer, source, stride, lines, length);
        piece.b = buffer;
        piece.stride = length;
    }
    return piece;
}

// The strips take the lines in turn.
INLINE unsigned share_of_lines(const struct thin_block *block, int64_t row)
{
    static const unsigned turns[THIN_ROWS / STRIP_ROWS] = {0xffff, 0x5555, 0x9249, 0x1111};
    return turns[(block->rows - 1) / STRIP_ROWS] << row / STRIP_ROWS;
}

// Between the multiplications: a burst of fetches stalls them, and then leaves the memory idle.
INLINE void fetch_ahead(struct piece piece, int64_t line, int64_t position)
{
    if (piece.fetched >> line & 1)
        prefetch(piece.ahead + (uintptr_t)(line * piece.line_bytes + position * piece.element_bytes));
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
            if (v * LANES % LINE_FLOATS == 0)
                fetch_ahead(piece, k, column + v * LANES);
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
            piece.fetched = share_of_lines(block, row);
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
        for (; k + LANES <= depth; k += LANES) {
            UNROLL
            for (int v = 0; v < STRIP_VECTORS; v++)
                if (k % LINE_FLOATS == 0)
                    fetch_ahead(piece, part * STRIP_VECTORS + v, k);
            add_dots(rows, sums, a, block->a_stride, columns, k, LANES);
        }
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
            piece.fetched = share_of_lines(block, row);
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
