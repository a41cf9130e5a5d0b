// A product of few rows only streams B. A block takes a few rows and columns, and its threads slice the
// depth, with neighbours along whichever axis of B is dense.
enum { SLICES = THREADS / THIN_COLUMNS };
SHARED number slices[THIN_ROWS][SLICES][THIN_COLUMNS + QUAD];
FIND_TILE(THIN_ROWS, THIN_COLUMNS)
const bool b_deep = h.b_column != 1;
const int line = b_deep ? THREAD / SLICES : THREAD % THIN_COLUMNS;
const int slice = b_deep ? THREAD % SLICES : THREAD / THIN_COLUMNS;
const int own_column = min_i32(first_column + line, h.n - 1);
const i64 b_own = b_start + own_column * h.b_column;
number sums[THIN_ROWS];
i64 a_rows[THIN_ROWS];
UNROLL for (int y = 0; y < THIN_ROWS; y++) {
    sums[y] = 0;
    a_rows[y] = a_start + min_i32(first_row + y, h.m - 1) * h.a_row;
}
UNROLL_4 for (int k = begin + slice; k < end; k += SLICES) {
    FIND_WEIGHT(b_own + k * h.b_depth, k, own_column)
    WEIGHT
    UNROLL for (int y = 0; y < THIN_ROWS; y++)
        sums[y] = MULTIPLY_ADD(a[a_rows[y] + k * h.a_depth], weight, sums[y]);
}
UNROLL for (int y = 0; y < THIN_ROWS; y++)
    slices[y][slice][line] = sums[y];
BARRIER();

const int i = first_row + THREAD / THIN_COLUMNS, j = first_column + THREAD % THIN_COLUMNS;
if (THREAD < THIN_ROWS * THIN_COLUMNS && i < h.m && j < h.n) {
    number sum = 0;
    UNROLL for (int k = 0; k < SLICES; k++)
        sum += slices[THREAD / THIN_COLUMNS][k][THREAD % THIN_COLUMNS];
    if (h.splits > 1) {
        SPLIT_SUM(split, i, j) = sum;
    } else {
        FIND_RESULT(i, j, sum)
        FINISH_SUM(i)
        EPILOGUE
    }
}
