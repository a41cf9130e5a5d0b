// What kernels of both languages call.
EACH_FUNCTION(DEFINE_LIBM, f32, f)
DEFINE_BINARY(pow_f32, f32, f32, FOR_FLOAT(pow)(a, b))
DEFINE_UNARY(exp_f32, f32, f32, FOR_FLOAT(exp)(a))
DEFINE_UNARY(log_f32, f32, f32, FOR_FLOAT(log)(a))
DEFINE_LIBM(exp, f64, )
DEFINE_LIBM(log, f64, )
DEFINE_UNARY(sigmoid_f64, f64, f64, 1 / (1 + exp_f64(-a)))
DEFINE_UNARY(sigmoid_f32, f32, f32, 1 / (1 + exp_f32(-a)))

// The first thread to meet a fault records it.
INLINE i64 reported_index(i64 index, i64 extent, i64 source, GLOBAL char *record)
{
    struct fault found = {0, 0, 0, 0};
    i64 checked = checked_index(index, extent, source, &found);
    GLOBAL struct gpu_fault *fault = (GLOBAL struct gpu_fault *)record;
    if (found.raised && !COMPARE_AND_SWAP(&fault->raised, 0, 1)) {
        fault->source = (int)source;
        fault->index = index;
        fault->extent = extent;
    }
    return checked;
}

// Gives every thread of a team the `op` of all their values. The whole block must come here. A team's threads
// are `spacing` apart, and `member` counts them.
#define COMBINE_SPACED(type, op, value) \
    { \
        IN_SHARED type *cells = (IN_SHARED type *)exchange + (THREAD - member * spacing); \
        cells[member * spacing] = value; \
        BARRIER(); \
        if (member < 16) { \
            ONCE for (int k = member + 16; k < team; k += 16) value = op(value, cells[k * spacing]); \
            cells[member * spacing] = value; \
        } \
        BARRIER(); \
        value = cells[0]; \
        ONCE for (int k = 1; k < team && k < 16; k++) value = op(value, cells[k * spacing]); \
        BARRIER(); \
    }

// The same for a spacing of 1. A team within a warp needs no memory and no barrier.
#ifdef SHUFFLE
#define COMBINE_ADJACENT(type, op, value) \
    { \
        UNROLL for (int mask = 16; mask; mask >>= 1) \
            if (mask < team) \
                value = op(value, SHUFFLE(value, mask)); \
        if (team > 32) { \
            type *cells = (type *)exchange + ((THREAD - member) >> 5); \
            if (!(member & 31)) \
                cells[member >> 5] = value; \
            BARRIER(); \
            value = cells[0]; \
            ONCE for (int k = 1; k < team >> 5; k++) value = op(value, cells[k]); \
            BARRIER(); \
        } \
    }
#else
#define COMBINE_ADJACENT COMBINE_SPACED
#endif

INLINE u32 quotient(u32 n, struct gpu_divisor divisor)
{
    return (HIGH_PRODUCT(n, divisor.magic) + n) >> divisor.shift;
}

// Divides `*n`, and returns the remainder.
INLINE int take_digit(u32 *n, struct gpu_divisor divisor)
{
    u32 whole = *n;
    *n = quotient(whole, divisor);
    return (int)(whole - *n * divisor.value);
}

// The macros below read a heavy kernel's variables: its gpu_heavy `h`, its operands, and the type `number` of
// its sums, which is f32, or else u32 so that they wrap.

#define MULTIPLY_ADD(x, y, sum) (IS_FLOAT ? (number)FOR_FLOAT(fma)((f32)(x), (f32)(y), (f32)(sum)) : (x) * (y) + (sum))

// Declares `weight`, and which one the line WEIGHT is to put there: by its place in `b`, and by its column and
// its depth. A convolution's depth is a channel of the group, and its `taps` give the rest.
#define FIND_WEIGHT(place, k, j) \
    const i64 weight_at = place; \
    const u32 weight_depth = k, weight_column = batch * h.batch_columns + (j); \
    number weight;

// Declares where the matrices of a batch start.
#define FIND_BATCH(batch) \
    i64 a_start = 0, b_start = 0, residual_start = 0, c_start = 0; \
    if (h.batches > 1) { \
        u32 rest = batch; \
        UNROLL for (int i = 0; i < GPU_BATCH_AXES; i++) { \
            u32 digit = rest % (u32)h.batch[i].size; \
            rest /= (u32)h.batch[i].size; \
            a_start += digit * h.batch[i].a; \
            b_start += digit * h.batch[i].b; \
            residual_start += digit * h.batch[i].residual; \
            c_start += digit * h.batch[i].c; \
        } \
    }

// Declares which tile, split and batch the block has, and the split's part of the depth.
#define FIND_TILE(rows, columns) \
    const int first_row = (int)(BLOCK % h.row_tiles) * (rows); \
    const int first_column = (int)(BLOCK / h.row_tiles % h.column_tiles) * (columns); \
    const int split = (int)(BLOCK / h.row_tiles / h.column_tiles % h.splits); \
    const int batch = (int)(BLOCK / h.row_tiles / h.column_tiles / h.splits); \
    const int begin = split * h.split_depth, end = min_i32(begin + h.split_depth, h.k); \
    FIND_BATCH(batch)

#define SPLIT_SUM(split, i, j) ((GLOBAL number *)scratch)[(((i64)(split) * h.batches + batch) * h.m + (i)) * h.n + (j)]

// Declares what an epilogue takes: `row`, `column`, `value` and `target`.
#define FIND_RESULT(i, j, sum) \
    const u32 row = h.first_row + batch * h.batch_rows + (i); \
    const int column = batch * h.batch_columns + (j); \
    GLOBAL number *const target = c + c_start + (i) * h.c_row + column; \
    number value = sum;

#define FINISH_SUM(i) \
    if (h.has_bias) \
        value += bias[column]; \
    if (h.has_residual) \
        value += residual[residual_start + (i) * h.residual_row + column]; \
    if (IS_FLOAT) \
        value = ordered_min_f32(h.high, ordered_max_f32(h.low, value));

// Sets where the window of an output pixel starts, along each axis and in `a`.
#define FIND_WINDOW(pixel, corner, start) \
    { \
        u32 rest = pixel; \
        start = 0; \
        UNROLL for (int axis = 2; axis >= 0; axis--) { \
            corner[axis] = take_digit(&rest, h.axes[axis].output) * h.axes[axis].stride - h.axes[axis].pad_before; \
            start += corner[axis] * h.axes[axis].input_stride; \
        } \
        start += rest * h.a_row; \
    }
