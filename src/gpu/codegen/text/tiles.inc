// A block takes a SIDE x SIDE tile of the product, a step of the depth at a time. While it multiplies one
// step in shared memory it fetches the next. A convolution gathers its rows of A from the windows.
enum { STEP = 4 * THREADS / SIDE, EACH = SIDE / THREAD_SIDE, BAND = QUAD * THREAD_SIDE };
enum { PITCH = SIDE + QUAD, HALF = STEP * PITCH };
SHARED number4 a_tiles[2 * HALF / QUAD];
SHARED number4 b_tiles[2 * HALF / QUAD];
FIND_TILE(SIDE, SIDE)

// A thread fetches four elements of each operand. Neighbouring threads go along whichever axis is dense.
const bool a_deep = IS_CONV || h.a_row != 1, b_deep = h.b_column != 1;
const int a_line = a_deep ? THREAD / STEP : THREAD % SIDE, a_level = a_deep ? THREAD % STEP : THREAD / SIDE;
const int b_line = b_deep ? THREAD / STEP : THREAD % SIDE, b_level = b_deep ? THREAD % STEP : THREAD / SIDE;
const int a_lines = a_deep ? SIDE / 4 : 0, a_levels = a_deep ? 0 : STEP / 4;
const int b_lines = b_deep ? SIDE / 4 : 0, b_levels = b_deep ? 0 : STEP / 4;
const i64 a_next = a_lines * h.a_row + a_levels * h.a_depth, b_next = b_lines * h.b_column + b_levels * h.b_depth;
const i64 a_own = a_start + (first_row + a_line) * h.a_row, b_own = b_start + (first_column + b_line) * h.b_column;
int corners[4][3];
i64 windows[4];
if (IS_CONV) {
    UNROLL for (int e = 0; e < 4; e++)
        FIND_WINDOW(min_i32(first_row + a_line + e * a_lines, h.m - 1), corners[e], windows[e])
}

number sums[EACH][EACH];
UNROLL for (int i = 0; i < EACH; i++)
    UNROLL for (int j = 0; j < EACH; j++)
        sums[i][j] = 0;
int filled = 0;
ONCE for (int k = begin; k < end + STEP; k += STEP) {
    number a_fetched[4], b_fetched[4];
    i64 b_step = (k + b_level) * h.b_depth;
    int depth = k + b_level, taps[3];
    if (IS_CONV) {
        u32 tap = k + a_level;
        const int channel = depth = take_digit(&tap, h.group_inputs);
        if (b_deep)
            b_step = tap * h.b_tap + channel * h.b_depth;
        i64 within = a_start + channel * h.a_depth;
        int reach[3];
        UNROLL for (int axis = 2; axis >= 0; axis--) {
            taps[axis] = take_digit(&tap, h.axes[axis].taps);
            reach[axis] = taps[axis] * h.axes[axis].dilation;
            within += reach[axis] * h.axes[axis].input_stride;
        }
        UNROLL for (int e = 0; e < 4; e++) {
            bool inside = k + a_level < end;
            UNROLL for (int axis = 0; axis < 3; axis++)
                inside &= (u32)(corners[e][axis] + reach[axis]) < (u32)h.axes[axis].input;
            a_fetched[e] = inside ? a[windows[e] + within] : 0;
        }
    } else {
        UNROLL for (int e = 0; e < 4; e++) {
            const bool inside = first_row + a_line + e * a_lines < h.m && k + a_level + e * a_levels < end;
            a_fetched[e] = inside ? a[a_own + (k + a_level) * h.a_depth + e * a_next] : 0;
        }
    }
    UNROLL for (int e = 0; e < 4; e++) {
        const int j = first_column + b_line + e * b_lines;
        b_fetched[e] = 0;
        if (j < h.n && k + b_level + e * b_levels < end) {
            FIND_WEIGHT(b_own + b_step + e * b_next, depth + e * b_levels, j)
            WEIGHT
            b_fetched[e] = weight;
        }
    }

    if (k > begin) {
        UNROLL for (int level = 0; level < STEP; level++) {
            number left[EACH], right[EACH];
            UNROLL for (int i = 0; i < EACH; i += QUAD) {
                const int at = (filled + level * PITCH + i * THREAD_SIDE) / QUAD;
                const number4 rows = a_tiles[at + THREAD / THREAD_SIDE], columns = b_tiles[at + THREAD % THREAD_SIDE];
                left[i] = rows.x, left[i + 1] = rows.y, left[i + 2] = rows.z, left[i + 3] = rows.w;
                right[i] = columns.x, right[i + 1] = columns.y, right[i + 2] = columns.z, right[i + 3] = columns.w;
            }
            UNROLL for (int i = 0; i < EACH; i++)
                UNROLL for (int j = 0; j < EACH; j++)
                    sums[i][j] = MULTIPLY_ADD(left[i], right[j], sums[i][j]);
        }
    }

    // A thread's columns are THREAD_SIDE apart, so that stores coalesce, but lie together in the tile.
    filled = HALF - filled;
    UNROLL for (int e = 0; e < 4; e++) {
        const u32 line = b_line + e * b_lines;
        const int place = line / BAND * BAND + line % THREAD_SIDE * QUAD + line / THREAD_SIDE % QUAD;
        ((IN_SHARED number *)a_tiles)[filled + (a_level + e * a_levels) * PITCH + a_line + e * a_lines] = a_fetched[e];
        ((IN_SHARED number *)b_tiles)[filled + (b_level + e * b_levels) * PITCH + place] = b_fetched[e];
    }
    BARRIER();
}

// Each turn finishes the first row of sums and moves the rest up, so the epilogue is compiled for one row.
ONCE for (int y = 0; y < EACH; y++) {
    UNROLL for (int x = 0; x < EACH; x++) {
        const int i = first_row + y / QUAD * BAND + THREAD / THREAD_SIDE * QUAD + y % QUAD, j = first_column + THREAD % THREAD_SIDE + x * THREAD_SIDE;
        if (i >= h.m || j >= h.n)
            continue;
        if (SIDE == SMALL_TILE && h.splits > 1) {
            SPLIT_SUM(split, i, j) = sums[0][x];
            continue;
        }
        FIND_RESULT(i, j, sums[0][x])
        FINISH_SUM(i)
        EPILOGUE
    }
    UNROLL for (int i = 1; i < EACH; i++)
        UNROLL for (int j = 0; j < EACH; j++)
            sums[i - 1][j] = sums[i][j];
}
